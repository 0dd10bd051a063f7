//! The clock and the events still to come. Events at the same time come first in, first out.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::task::TaskId;
use crate::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    /// A host thread continues.
    Host(u32),
    /// The task at the head of a queue may go.
    QueueReady(u32),
    /// An engine has set a copy up.
    StartupDone(TaskId),
    /// The first flow on a route may have moved its last byte.
    FlowDue(u32),
    /// A wave of blocks may have ended.
    WaveDue { device: u16, wave: u32 },
}

#[derive(Default)]
pub(super) struct Agenda {
    now: Time,
    scheduled: u64,
    pending: BinaryHeap<Reverse<(u128, Event)>>,
}

impl Agenda {
    pub(super) fn now(&self) -> Time {
        self.now
    }

    pub(super) fn schedule(&mut self, at: Time, event: Event) {
        self.scheduled += 1;
        let key = u128::from(at.picos()) << 64 | u128::from(self.scheduled);
        self.pending.push(Reverse((key, event)));
    }

    /// Moves the clock to the next event.
    pub(super) fn advance(&mut self) -> Option<Event> {
        let Reverse((key, event)) = self.pending.pop()?;
        self.now = time_of(key);
        Some(event)
    }

    /// Moves the clock to `at` if nothing happens until then, which saves an event.
    pub(super) fn skip_to(&mut self, at: Time) -> bool {
        let clear = self.pending.peek().is_none_or(|Reverse((key, _))| time_of(*key) > at);
        if clear {
            self.now = at;
        }
        clear
    }
}

fn time_of(key: u128) -> Time {
    Time::from_picos((key >> 64) as u64)
}
