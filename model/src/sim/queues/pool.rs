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
    /// How many of its queues hold a task.
    pub(super) occupied: u32,
}

impl Pool {
    pub(super) fn new(first: QueueId, count: usize) -> Self {
        Self { queues: vec![(None, 0); count], first, uses: 0, occupied: 0 }
    }

    /// Queues are first taken in order.
    pub(super) fn has_unused(&self) -> bool {
        self.queues.last().is_some_and(|(feeder, _)| feeder.is_none())
    }

    /// Whether `feeder`, which last used `before`, has to take a queue from another.
    #[inline]
    pub(super) fn is_exhausted_for(&self, feeder: FeederId, before: Option<QueueId>) -> bool {
        self.kept(feeder, before).is_none() && !self.has_unused()
    }

    /// The queue for the next work of `feeder`, which last used `before`.
    #[inline]
    pub(super) fn take(&mut self, feeder: FeederId, before: Option<QueueId>) -> QueueId {
        let index = self.kept(feeder, before).unwrap_or_else(|| self.least_recently_used());
        self.uses += 1;
        self.queues[index] = (Some(feeder), self.uses);
        self.first + index
    }

    #[inline]
    fn kept(&self, feeder: FeederId, before: Option<QueueId>) -> Option<usize> {
        let index = before?.index() - self.first.index();
        (self.queues[index].0 == Some(feeder)).then_some(index)
    }

    fn least_recently_used(&self) -> usize {
        let by_use = (0..self.queues.len()).min_by_key(|&index| self.queues[index].1);
        by_use.expect("a pool has a queue")
    }
}
