//! Words where a program's time goes, and what to change.

mod advice;
mod blocks;
mod verdict;

use lanecast_advisor::{
    Explanation, HostShare, LeftOut, MinorSaving, OneOff, RankTime, StreamedWeights, Usage,
};
use lanecast_model::{Profile, Role, Time, TraceDetail};

use self::verdict::{verdict, waiting_for_absent_ranks};
use crate::{
    Content, Reach, Report,
    table::{Cell, Table, cells},
    text::{provenance, range},
};

const ROWS_IN_BRIEF: usize = 5;
const RANKS_IN_BRIEF: usize = 8;

impl Report {
    /// Where a schedule's time goes, and what to change.
    pub fn of_explanation(explanation: &Explanation, profile: &Profile) -> Self {
        let Explanation { plan, interval, .. } = explanation;
        let mut report = Self::new("Explanation", verdict(explanation));
        report.notes.main = notes(explanation);
        report.rest_on(profile, *interval);
        if !plan.steps.is_empty() {
            report.be_as_sure_as(format!(
                "90% intervals: {} now, {} after. {}",
                range(*interval),
                range(plan.interval),
                provenance(profile)
            ));
        }
        report.notes.details.extend(details(explanation));

        report.show_advice(explanation);
        if let Some(blocks) = &explanation.blocks {
            report.show_blocks(blocks);
        }
        report.show_ranks(&explanation.ranks);
        // With nothing to change, where the time goes is the answer.
        let reach = if has_advice(explanation) { Reach::FullText } else { Reach::Brief };
        report.show_path(explanation, reach);
        report.show_usage(&explanation.usage);
        report
    }

    fn show_ranks(&mut self, ranks: &[RankTime]) {
        if ranks.iter().all(|rank| rank.waiting + rank.moving == Time::ZERO) {
            return;
        }
        let row = |&RankTime { rank, waiting, moving, exposed }: &RankTime| {
            cells![Cell::count(rank), waiting, moving, exposed]
        };
        let table = Table::new(
            ["rank", "waiting", "moving", "with no kernel beside"],
            ranks.iter().map(row),
        );
        self.section(
            Reach::Brief,
            "Time in collectives",
            Content::Table(table.brief(RANKS_IN_BRIEF)),
        );
    }

    fn show_path(
        &mut self,
        Explanation { critical_path, host, total, .. }: &Explanation,
        reach: Reach,
    ) {
        let mut show = |heading, title, shares: Vec<(String, Time)>| {
            let rows = shares
                .into_iter()
                .map(|(name, time)| cells![name, time, Cell::share(time, *total)]);
            let table = Table::new([title, "time", "share"], rows);
            self.section(reach, heading, Content::Table(table.brief(ROWS_IN_BRIEF)));
        };
        let shares = critical_path.iter().map(|share| (share.waited_for.to_string(), share.time));
        show("Critical path", "spent on", shares.collect());
        if host.iter().any(|share| share.name != HostShare::UNNAMED) {
            let shares = host.iter().map(|share| (share.name.clone(), share.time));
            show("Host work on that path", "in", shares.collect());
        }
    }

    fn show_usage(&mut self, usage: &[Usage]) {
        let row = |Usage { resource, busy_percent }: &Usage| {
            cells![resource.clone(), Cell::number(format!("{busy_percent:.0}%"), *busy_percent)]
        };
        let table = Table::new(["part", "busy"], usage.iter().map(row));
        self.section(Reach::FullText, "How busy each part was", Content::Table(table));
    }
}

fn has_advice(Explanation { plan, findings, .. }: &Explanation) -> bool {
    !(plan.steps.is_empty() && findings.is_empty())
}

/// The weightiest first.
fn notes(explanation: &Explanation) -> Vec<String> {
    let Explanation { plan, findings, minor_savings, one_offs, memory, .. } = explanation;
    let mut notes = Vec::new();
    if let Some(absent) = waiting_for_absent_ranks(explanation) {
        let caveat = " A change to the ranks that are here only makes them wait longer, so the savings hold if the absent ranks make it too.";
        let caveat = if findings.is_empty() { "" } else { caveat };
        notes.push(format!("About {absent} is waiting for absent ranks.{caveat}"));
    }
    if let Some(StreamedWeights { copies, bytes, change }) = &explanation.streamed_weights {
        notes.push(format!(
            "{copies} copies of {bytes} in all look like a model's weights. If they are, {change}"
        ));
    }
    for LeftOut { rewrite, saving, reason, .. } in &explanation.left_out {
        notes.push(format!("Left out: `{rewrite}` would save {saving}, but {reason}."));
    }
    if !one_offs.is_empty() {
        notes.push(paid_once(one_offs));
    }
    if plan.steps.is_empty() && !minor_savings.is_empty() {
        notes.push(too_small(minor_savings));
    }
    if !(memory.device_bytes + memory.pinned_bytes).is_zero() {
        notes.push(format!(
            "Peak memory: {} on the device and {} pinned.",
            memory.device_bytes, memory.pinned_bytes
        ));
    }
    notes
}

fn details(explanation: &Explanation) -> Vec<String> {
    let Explanation { plan, sampled, trace, .. } = explanation;
    let mut details = Vec::new();
    let rewrites = plan.steps.iter().filter_map(|step| step.finding.rewrite).map(<&str>::from);
    if !plan.steps.is_empty() {
        details.push(format!(
            "To simulate the plan, give --rewrite {}.",
            Vec::from_iter(rewrites).join(",")
        ));
    }
    if *sampled {
        details.push(
            "A long loop does not settle, so the shares are scaled up from a part of it.".into(),
        );
    }
    if has_advice(explanation) {
        details.extend(trace.and_then(how_to_name_code).map(String::from));
    }
    details
}

fn paid_once(one_offs: &[OneOff]) -> String {
    let in_words = |OneOff { role, time }: &OneOff| {
        if *role == Role::FirstBatch {
            format!("{time} for the loader's first batch")
        } else {
            format!("{time} of {role}")
        }
    };
    let each: Vec<String> = one_offs.iter().map(in_words).collect();
    format!("Paid once, and so left out of the advice: {}.", each.join("; "))
}

fn too_small(savings: &[MinorSaving]) -> String {
    let each =
        savings.iter().map(|minor| format!("--rewrite {} saves {}", minor.rewrite, minor.saving));
    format!("Too small a share to advise: {}.", each.collect::<Vec<_>>().join("; "))
}

/// How to record a trace so that its findings name more of the user's code.
fn how_to_name_code(detail: TraceDetail) -> Option<&'static str> {
    match detail {
        TraceDetail::Calls => Some(
            "To see your code in the findings, record with ProfilerActivity.CPU and with_stack=True, or mark it with NVTX ranges.",
        ),
        TraceDetail::Operators => {
            Some("To see your own functions in the findings, record with with_stack=True.")
        }
        TraceDetail::Functions => None,
    }
}
