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

    pub fn rank_of_device(&self, device: u32) -> Option<Rank> {
        self.ranks.iter().copied().rfind(|rank| rank.device <= device)
    }
}
