//! A schedule can hold several processes, the ranks of one job. Each has GPUs and threads of its own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Schedule;

/// One process of a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rank {
    /// The number by which the job knows it.
    pub rank: u32,
    /// Its GPU, which is all that its `sync` waits for. Any up to the next rank's are its own too.
    pub device: u32,
}

/// Such as `rank 3`, or `ranks 7, 0 to 4 and 6`.
pub fn list_of_ranks(ranks: &[u32]) -> String {
    let in_words = |run: &[u32]| match run {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        few => few.iter().map(u32::to_string).collect(),
    };
    let runs = ranks.chunk_by(|&before, &next| before.checked_add(1) == Some(next));
    let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
    match &Vec::from_iter(runs.flat_map(in_words))[..] {
        [first @ .., last] if !first.is_empty() => {
            format!("{noun} {} and {last}", first.join(", "))
        }
        few => format!("{noun} {}", few.concat()),
    }
}

impl Schedule {
    /// Whether it holds several processes.
    pub fn is_job(&self) -> bool {
        self.ranks.len() > 1
    }

    /// The rank of a thread, counted from the main one. One that names no rank is of the first.
    pub fn rank_of_thread(&self, thread: usize) -> Option<Rank> {
        match thread.checked_sub(1).and_then(|other| self.threads.get(other)?.rank) {
            Some(number) => self.ranks.iter().copied().find(|rank| rank.rank == number),
            None => self.ranks.first().copied(),
        }
    }

    /// Such as `host thread 2`, or in a job `rank 3 host thread 0`.
    pub fn name_of_thread(&self, thread: usize) -> String {
        let Some(rank) = self.rank_of_thread(thread).filter(|_| self.is_job()) else {
            return format!("host thread {thread}");
        };
        let earlier = (0..thread).filter(|&other| self.rank_of_thread(other) == Some(rank));
        format!("rank {} host thread {}", rank.rank, earlier.count())
    }

    /// Such as `GPU 2`, or in a job `rank 3`.
    pub fn name_of_gpu(&self, device: u32) -> String {
        match self.rank_of_device(device).filter(|_| self.is_job()) {
            Some(Rank { rank, device: first }) if first == device => format!("rank {rank}"),
            Some(Rank { rank, .. }) => format!("rank {rank} GPU {device}"),
            None => format!("GPU {device}"),
        }
    }

    pub fn rank_of_device(&self, device: u32) -> Option<Rank> {
        self.ranks.iter().copied().rfind(|rank| rank.device <= device)
    }
}
