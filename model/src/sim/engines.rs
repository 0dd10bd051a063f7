//! An engine does one thing at a time. Besides the copy engines, the command processor and the
//! callbacks' thread are engines.

use super::{
    ids::{QueueId, Ticket},
    tasks::Task,
};
use crate::{Copies, Time, program::LaneId};

/// Moves one copy at a time. Work from other streams waits, however small it is.
///
/// It stays with one queue for as long as that has work that is ready. Then it goes round the others,
/// in an order that depends on the process's history. The oldest copy stands in for that.
#[derive(Default)]
pub(super) struct Engine {
    busy: bool,
    /// The heads of its queues that are ready.
    ready: Vec<(QueueId, Ticket)>,
    last_queue: Option<QueueId>,
    last_lane: Option<LaneId>,
}

impl Engine {
    /// Returns whether the copy has the engine now. If not, it waits for its turn.
    #[inline]
    pub(super) fn request(&mut self, queue: QueueId, copy: Ticket) -> bool {
        let was_busy = std::mem::replace(&mut self.busy, true);
        if was_busy {
            self.ready.push((queue, copy));
        }
        !was_busy
    }

    /// Ends a copy, and gives the one whose turn it is.
    #[inline(always)]
    pub(super) fn release(&mut self) -> Option<Ticket> {
        let turn = |&index: &usize| {
            let (queue, copy) = self.ready[index];
            (Some(queue) != self.last_queue, copy)
        };
        let next = (0..self.ready.len()).min_by_key(turn);
        self.busy = next.is_some();
        next.map(|index| self.ready.swap_remove(index).1)
    }

    /// Turns to `copy`, and gives the time until its bytes move on a link that is not loaded.
    #[inline]
    pub(super) fn set_up(&mut self, copy: &Task, settings: &Copies) -> Time {
        let mut time = copy.job.startup;
        if copy.reads_semaphore {
            time += settings.semaphore;
        }
        self.last_queue = Some(copy.queue);
        if self.last_lane.replace(copy.job.lane).is_some_and(|lane| lane != copy.job.lane) {
            time += settings.stream_switch;
        }
        time
    }
}
