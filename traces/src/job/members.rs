//! Gives each process its rank, and refuses processes that are not of one job.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Range,
};

use super::reading::File;
use crate::{Error, recording::Recording};

/// One rank of a job.
pub(crate) struct Member {
    pub(crate) rank: u32,
    /// Members of one file share its numbers for the GPUs.
    pub(crate) file: usize,
    name: Option<String>,
    pub(crate) recording: Recording,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {}", self.rank)?;
        self.name.as_ref().map_or(Ok(()), |name| write!(f, " ({name})"))
    }
}

impl Member {
    fn file_name(&self) -> &str {
        self.name.as_deref().unwrap_or("the file")
    }
}

/// In the order of their ranks, or else only the `chosen` one.
pub(super) fn of(files: Vec<File>, chosen: Option<u32>) -> Result<Vec<Member>, Error> {
    let mut members = numbered(files);
    members.sort_by_key(|member| member.rank);
    if let Some(chosen) = chosen {
        let ranks = BTreeSet::from_iter(members.iter().map(|member| member.rank));
        if !ranks.contains(&chosen) {
            return Err(Error::NoJob(format!("there is no rank {chosen}, only {ranks:?}")));
        }
        members.retain(|member| member.rank == chosen);
    }
    check_sizes(&members)?;
    check_each_once(&members)?;
    Ok(members)
}

/// A process that is not told its rank takes the lowest that is free.
fn numbered(files: Vec<File>) -> Vec<Member> {
    // Several files that were named after one number, such as a job's, say nothing by it.
    let mut by_name = Vec::from_iter(files.iter().map(|file| rank_in(file.name.as_deref()?)));
    if files.len() > 2 && by_name.windows(2).all(|pair| pair[0] == pair[1]) {
        by_name.fill(None);
    }
    let mut all = Vec::new();
    for ((file, File { name, recording }), by_name) in files.into_iter().enumerate().zip(by_name) {
        let recordings = recording.by_home_gpu();
        let ranks = match &recordings[..] {
            [alone] => vec![alone.membership.rank.or(by_name)],
            several => merged_ranks(several),
        };
        all.extend(ranks.into_iter().zip(recordings).map(|told| (file, name.clone(), told)));
    }
    let taken = BTreeSet::from_iter(all.iter().filter_map(|(.., (rank, _))| *rank));
    let mut free = (0..).filter(|rank| !taken.contains(rank));
    let member = |(file, name, (rank, recording)): (_, _, (Option<u32>, _))| {
        Some(Member { rank: rank.or_else(|| free.next())?, file, name, recording })
    };
    all.into_iter().filter_map(member).collect()
}

/// From a name like `trace_rank-3.json`.
fn rank_in(name: &str) -> Option<u32> {
    let name = name.to_ascii_lowercase();
    let after = name.rsplit_once("rank")?.1.trim_start_matches(['-', '_', '=']);
    after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The numbers of a merging tool, if they tell all apart.
fn merged_ranks(recordings: &[Recording]) -> Vec<Option<u32>> {
    let ranks = Vec::from_iter(recordings.iter().map(|own| own.merged_as.values().copied().min()));
    let are_apart = BTreeSet::from_iter(ranks.iter().flatten()).len() == ranks.len();
    if are_apart { ranks } else { vec![None; ranks.len()] }
}

fn check_sizes(members: &[Member]) -> Result<(), Error> {
    let size = |member: &Member| member.recording.membership.job_size;
    let Some([one, other]) = members.array_windows().find(|[a, b]| size(a) != size(b)) else {
        return Ok(());
    };
    let described = |member: &Member| match size(member) {
        Some(size) => format!("{} is of a job of {size} ranks", member.file_name()),
        None => format!("{} names no job", member.file_name()),
    };
    Err(different_jobs(&format!("{}, and {}", described(one), described(other))))
}

fn check_each_once(members: &[Member]) -> Result<(), Error> {
    let twice = |what: String, [one, other]: [&Member; 2]| {
        Err(Error::NoJob(format!(
            "{what} is given twice, in {} and in {}; keep one trace of each rank in the folder",
            one.file_name(),
            other.file_name()
        )))
    };
    if let Some([one, other]) = members.array_windows().find(|[a, b]| a.rank == b.rank) {
        return twice(format!("rank {}", one.rank), [one, other]);
    }
    // Without a rank, a copy gives itself away by its process and its times.
    let mut seen = BTreeMap::new();
    for member in members.iter().filter(|member| member.recording.membership.rank.is_none()) {
        let Recording { activities, .. } = &member.recording;
        let Range { start, end } = member.recording.span();
        let mark = (activities.first().map(|work| work.stream), activities.len(), start, end);
        if let Some(first) = seen.insert(mark, member) {
            return twice("one rank".into(), [first, member]);
        }
    }
    Ok(())
}

/// Files belong together if their collectives met, so that one's clock was `set_by` the other's, or else if
/// they ran at the same time.
pub(super) fn check_one_run(
    members: &[Member],
    set_by: impl Iterator<Item = usize>,
) -> Result<(), Error> {
    let mut runs: BTreeMap<usize, Range<i64>> = BTreeMap::new();
    for (member, first) in members.iter().zip(set_by) {
        let first =
            members.iter().position(|other| other.file == members[first].file).unwrap_or(first);
        let own = member.recording.extent();
        let run = runs.entry(first).or_insert(own.clone());
        *run = run.start.min(own.start)..run.end.max(own.end);
    }
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|(_, time)| time.start);
    let mut reached = runs.first().map_or(0, |(_, time)| time.end);
    for [(earlier, _), (later, time)] in runs.array_windows() {
        if time.start > reached {
            let [earlier, later] = [earlier, later].map(|&index| members[index].file_name());
            return Err(different_jobs(&format!(
                "{earlier} ends before {later} begins, and no collectives join them"
            )));
        }
        reached = reached.max(time.end);
    }
    Ok(())
}

fn different_jobs(evidence: &str) -> Error {
    Error::NoJob(format!(
        "the traces are of different jobs: {evidence}; give each job a folder of its own, or name one file"
    ))
}
