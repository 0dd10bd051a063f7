//! Copy engines, and the command processor that carries out inline copies.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{ids::Ticket, tasks::Task};
use crate::{Copies, Time, program::LaneId};

/// Moves one copy at a time. Work from other streams waits, however small it is.
#[derive(Default)]
pub(super) struct Engine {
    busy: bool,
    /// The heads of its queues that are ready. The one issued first goes first.
    ready: BinaryHeap<Reverse<Ticket>>,
    last_lane: Option<LaneId>,
}

impl Engine {
    /// Returns whether the copy has the engine now. If not, it waits for its turn.
    #[inline]
    pub(super) fn request(&mut self, copy: Ticket) -> bool {
        let was_busy = std::mem::replace(&mut self.busy, true);
        if was_busy {
            self.ready.push(Reverse(copy));
        }
        !was_busy
    }

    /// Ends a copy, and gives the one whose turn it is.
    #[inline]
    pub(super) fn release(&mut self) -> Option<Ticket> {
        let next = self.ready.pop().map(|Reverse(next)| next);
        self.busy = next.is_some();
        next
    }

    /// Turns to `copy`, and gives the time until its bytes move on a link that is not loaded.
    #[inline]
    pub(super) fn set_up(&mut self, copy: &Task, settings: &Copies) -> Time {
        let mut time = copy.job.startup;
        if copy.reads_semaphore {
            time += settings.semaphore;
        }
        if self.last_lane.replace(copy.job.lane).is_some_and(|lane| lane != copy.job.lane) {
            time += settings.stream_switch;
        }
        time
    }
}
