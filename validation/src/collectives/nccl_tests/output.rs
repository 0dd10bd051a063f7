//! Reads what nccl-tests prints: comments with the test, its ranks and its columns, and a row for each size.
//!
//! Versions differ in their columns, and only newer ones name the test. NCCL's log may come in between.

use std::collections::BTreeSet;

use lanecast_model::{Bytes, CollectiveKind, Error, Exchange, limits};

use crate::collectives::CollectiveTime;

/// The programs whose collectives are modelled.
const PROGRAMS: [(&str, CollectiveKind); 6] = [
    ("all_reduce_perf", CollectiveKind::AllReduce),
    ("all_gather_perf", CollectiveKind::AllGather),
    ("reduce_scatter_perf", CollectiveKind::ReduceScatter),
    ("alltoall_perf", CollectiveKind::AllToAll),
    ("broadcast_perf", CollectiveKind::Broadcast),
    ("sendrecv_perf", CollectiveKind::SendReceive),
];
const NAMES_TEST: &str = "Collective test starting:";
/// Bandwidths are printed to two decimals, so their ratio is only near that of its kind.
const RATIO_TOLERANCE: f64 = 0.08;

/// The times in one or more outputs of nccl-tests.
#[derive(Debug, Clone, Default)]
pub struct NcclTests {
    pub(super) times: Vec<CollectiveTime>,
    /// The most bytes a second that crossed a link.
    pub(super) best_bus_rate: f64,
    /// The GPU, as the driver calls it.
    pub model: Option<String>,
    /// The tests that were left out, and why.
    pub warnings: Vec<String>,
}

/// One run of one program.
#[derive(Default)]
struct Test<'t> {
    line: usize,
    program: Option<&'t str>,
    ranks: Vec<Rank<'t>>,
    columns: Vec<&'t str>,
    rows: Vec<Row<'t>>,
}

struct Rank<'t> {
    group: &'t str,
    host: &'t str,
    model: &'t str,
}

struct Row<'t> {
    bytes: u64,
    micros: f64,
    /// In GB/s, of the buffer and on the busiest link.
    rates: [f64; 2],
    reduction: &'t str,
    root: &'t str,
    is_in_place_checked: bool,
}

impl NcclTests {
    /// Whether `text` is such an output.
    pub fn is_output(text: &str) -> bool {
        text.lines().any(|line| columns(line).is_some() || line.starts_with("# nThread"))
    }

    /// Adds the tests in `text`.
    pub fn read(&mut self, text: &str) -> Result<(), Error> {
        let (before, mut reasons) = (self.times.len(), Vec::new());
        for test in tests(text).iter().filter(|test| !test.rows.is_empty()) {
            match test.shape() {
                Ok((kind, gpus)) => self.add(test, kind, gpus)?,
                Err(reason) => reasons.push(format!("the test at line {} {reason}", test.line)),
            }
        }
        if self.times.len() == before {
            let unrun = || "no test printed a row of times".into();
            return Err(Error::new(format!(
                "nothing to fit: {}",
                reasons.into_iter().next().unwrap_or_else(unrun)
            )));
        }
        self.warnings
            .extend(reasons.iter().map(|reason| format!("Left out of the fit: {reason}.")));
        Ok(())
    }

    fn add(&mut self, test: &Test, kind: CollectiveKind, gpus: u32) -> Result<(), Error> {
        let model = test.ranks[0].model;
        let known = self.model.get_or_insert_with(|| model.into());
        if known != model {
            let line = test.line;
            return Err(Error::new(format!(
                "the test at line {line} ran on {model}, and another on {known}; give those of one server"
            )));
        }
        for row in &test.rows {
            let exchange = Exchange { kind, bytes: Bytes::new(row.bytes), gpus };
            self.times.push(CollectiveTime { exchange, micros: row.micros });
            self.best_bus_rate = self.best_bus_rate.max(row.rates[1] * 1e9);
        }
        Ok(())
    }
}

fn tests(text: &str) -> Vec<Test<'_>> {
    let mut tests = vec![Test { line: 1, ..Test::default() }];
    for (line, text) in (1..).zip(text.lines()) {
        let named = program(text);
        let opens = named.is_some() || rank(text).is_some() || text.contains("# nThread");
        if opens && tests.last().is_some_and(|test| !test.columns.is_empty()) {
            tests.push(Test { line, ..Test::default() });
        }
        let test = tests.last_mut().expect("there is one from the start");
        test.program = named.or(test.program);
        test.ranks.extend(rank(text));
        match columns(text) {
            Some(columns) => test.columns = columns,
            None => test.rows.extend(row(text, &test.columns)),
        }
    }
    tests
}

/// The program that a line names: as the test does, or in the command that was saved with its output.
fn program(line: &str) -> Option<&str> {
    if line.contains("Collective test") && !line.contains(NAMES_TEST) {
        return None;
    }
    let mut words = line.split(|c: char| c.is_whitespace() || c == '/');
    words.find_map(|word| {
        Some(word.strip_suffix("_mpi").unwrap_or(word)).filter(|word| word.ends_with("_perf"))
    })
}

/// From `#  Rank 0 Group 0 Pid 7 on host device 0 [0x07] NVIDIA H200`.
fn rank(line: &str) -> Option<Rank<'_>> {
    let (place, model) =
        line.split_once('#')?.1.trim_start().strip_prefix("Rank")?.split_once("] ")?;
    let after = |key: &str| place.split_whitespace().skip_while(|&word| word != key).nth(1);
    Some(Rank {
        group: after("Group").unwrap_or_default(),
        host: after("on")?,
        model: model.trim(),
    })
}

fn columns(line: &str) -> Option<Vec<&str>> {
    let words = Vec::from_iter(line.split_once('#')?.1.split_whitespace());
    (words.first() == Some(&"size") && words.contains(&"busbw")).then_some(words)
}

/// The times out of place come first, and are the ones that count.
fn row<'t>(line: &'t str, columns: &[&str]) -> Option<Row<'t>> {
    // A launcher may put a label such as `0:` before each line.
    let cells = Vec::from_iter(line.split_whitespace().skip_while(|cell| cell.ends_with(':')));
    let cell = |name: &str| cells.get(columns.iter().position(|&column| column == name)?).copied();
    let number = |name| cell(name)?.parse().ok().filter(|value: &f64| value.is_finite());
    Some(Row {
        bytes: cell("size")?
            .parse()
            .ok()
            .filter(|bytes| (1..=limits::SIZE.get()).contains(bytes))?,
        micros: number("time").filter(|&micros| micros > 0.0)?,
        rates: [number("algbw")?, number("busbw")?],
        reduction: cell("redop").unwrap_or("none"),
        root: cell("root").unwrap_or("-1"),
        is_in_place_checked: cells.last() != Some(&"N/A") || cell("#wrong") == Some("N/A"),
    })
}

impl Test<'_> {
    /// Its kind and its GPUs, or else what is wrong with it.
    fn shape(&self) -> Result<(CollectiveKind, u32), String> {
        let first = self.ranks.first().ok_or("does not list its ranks; give all of the output")?;
        let group = Vec::from_iter(self.ranks.iter().filter(|rank| rank.group == first.group));
        let hosts = BTreeSet::from_iter(group.iter().map(|rank| rank.host)).len();
        if hosts > 1 {
            return Err(format!(
                "ran across {hosts} hosts, and no network is modelled; run it in one server"
            ));
        }
        if group.len() == 1 {
            return Err("ran on one GPU, so nothing crossed a link; give it more with -g".into());
        }
        let kind = match self.program {
            Some(name) => {
                let known = PROGRAMS.iter().find(|(program, _)| *program == name);
                known.ok_or_else(|| format!("is {name}, whose collective is not modelled"))?.1
            }
            None => self.kind_by_rows(group.len() as f64).ok_or_else(|| {
                format!("does not say which it is; put a line such as `# {NAMES_TEST} all_reduce_perf` before it")
            })?,
        };
        Ok((kind, group.len() as u32))
    }

    /// Each kind has its own ratio of the two bandwidths, and a reduction or a root.
    fn kind_by_rows(&self, gpus: f64) -> Option<CollectiveKind> {
        use CollectiveKind::*;
        let row = self.rows.iter().max_by(|a, b| a.rates[0].total_cmp(&b.rates[0]))?;
        let has_ratio =
            |ratio: f64| (row.rates[1] / row.rates[0] / ratio - 1.0).abs() < RATIO_TOLERANCE;
        let (share, has_root) = ((gpus - 1.0) / gpus, row.root != "-1");
        // An all-to-all and a send cannot run in place, and say so.
        Some(match (row.reduction != "none", has_root, row.is_in_place_checked) {
            (_, false, false) if has_ratio(1.0) => SendReceive,
            (_, false, false) if has_ratio(share) => AllToAll,
            (true, false, _) if has_ratio(2.0 * share) => AllReduce,
            (true, false, _) if has_ratio(share) => ReduceScatter,
            (false, false, _) if has_ratio(share) => AllGather,
            (false, true, _) if has_ratio(1.0) => Broadcast,
            _ => return None,
        })
    }
}
