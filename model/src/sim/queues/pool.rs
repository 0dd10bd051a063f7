//! The queues that lead to one unit of a GPU, and which stream has which.

use super::QueueId;
use crate::sim::ids::FeederId;

/// A stream keeps its queue until another takes it over. One that has none takes that which was
/// used least recently, even if that is still busy.
pub(super) struct Pool {
    /// For each of its queues: who has it, and when it was last used.
    queues: Vec<(Option<FeederId>, u64)>,
    first: QueueId,
    uses: u64,
}

impl Pool {
    pub(super) fn new(first: QueueId, count: usize) -> Self {
        Self { queues: vec![(None, 0); count], first, uses: 0 }
    }

    /// The queue for the next work of `feeder`, which last used `before`.
    #[inline]
    pub(super) fn take(&mut self, feeder: FeederId, before: Option<QueueId>) -> QueueId {
        let kept = before.map(|queue| queue.index() - self.first.index());
        let index = match kept {
            Some(index) if self.queues[index].0 == Some(feeder) => index,
            _ => self.least_recently_used(),
        };
        self.uses += 1;
        self.queues[index] = (Some(feeder), self.uses);
        self.first + index
    }

    fn least_recently_used(&self) -> usize {
        let by_use = (0..self.queues.len()).min_by_key(|&index| self.queues[index].1);
        by_use.expect("a pool has a queue")
    }
}
