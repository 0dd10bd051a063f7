//! Says which rank each thread and GPU of a schedule belongs to.

use super::{Schedule, rank::Rank};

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
