//! The clock and the events still to come. Events at the same time come first in, first out.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::Time;

/// The soonest events are kept in a sorted array, which beats a heap at this size.
const NEAR: usize = 16;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Happening {
    /// A host thread continues.
    #[default]
    Host,
    /// The task at the head of a queue may go.
    QueueReady,
    /// An engine has set a copy up.
    StartupDone,
    /// The first flow on a route may have moved its last byte.
    FlowDue,
    /// A wave of blocks may have ended.
    WaveDue,
}

/// What happens, and to which thread, queue, task, route or wave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(align(8))]
pub(super) struct Event {
    pub(super) what: Happening,
    /// For a wave, the GPU that numbers it.
    pub(super) device: u16,
    pub(super) index: u32,
}

impl Happening {
    pub(super) fn to(self, index: u32) -> Event {
        Event { what: self, device: 0, index }
    }
}

#[derive(Default)]
pub(super) struct Agenda {
    now: Time,
    /// The first `near_count` are sorted with the soonest last, and all come before those in `far`.
    near: [(Time, Event); NEAR],
    near_count: usize,
    /// By time and then by a serial number.
    far: BinaryHeap<Reverse<(Time, i64, Event)>>,
    serial: i64,
}

impl Agenda {
    pub(super) fn now(&self) -> Time {
        self.now
    }

    #[inline]
    pub(super) fn schedule(&mut self, at: Time, event: Event) {
        if (self.near_count == NEAR || !self.far.is_empty()) && self.overflow(at, event) {
            return;
        }
        let mut place = self.near_count;
        while place > 0 && self.near[place - 1].0 <= at {
            self.near[place] = self.near[place - 1];
            place -= 1;
        }
        self.near[place] = (at, event);
        self.near_count += 1;
    }

    /// Moves the clock to the next event.
    #[inline]
    pub(super) fn advance(&mut self) -> Option<Event> {
        let event;
        (self.now, event) = match self.near_count.checked_sub(1) {
            Some(last) => {
                self.near_count = last;
                self.near[last]
            }
            None => self.far.pop().map(|Reverse((at, _, event))| (at, event))?,
        };
        Some(event)
    }

    /// Moves the clock to `at` if nothing happens until then, which saves an event.
    #[inline]
    pub(super) fn skip_to(&mut self, at: Time) -> bool {
        let next =
            self.near[..self.near_count].last().map(|&(next, _)| next).or_else(|| self.next_far());
        let clear = next.is_none_or(|next| next > at);
        if clear {
            self.now = at;
        }
        clear
    }

    fn next_far(&self) -> Option<Time> {
        self.far.peek().map(|&Reverse((at, ..))| at)
    }

    /// Puts the event in `far` and returns true, or else makes room for it in `near`.
    fn overflow(&mut self, at: Time, event: Event) -> bool {
        self.serial += 1;
        let is_full = self.near_count == NEAR;
        if self.next_far().is_some_and(|next| next <= at) || (is_full && self.near[0].0 <= at) {
            self.far.push(Reverse((at, self.serial, event)));
            return true;
        }
        if is_full {
            // It was ahead of all in `far`, and a negative serial keeps it so.
            self.far.push(Reverse((self.near[0].0, -self.serial, self.near[0].1)));
            self.near.copy_within(1.., 0);
            self.near_count -= 1;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_come_by_time_and_then_first_in_first_out() {
        let times: Vec<u64> = (0..200).map(|index| index * 7919 % 13).collect();
        let mut agenda = Agenda::default();
        for (index, &time) in (0..).zip(&times) {
            agenda.schedule(Time::from_picos(time), Happening::Host.to(index));
        }
        let mut expected: Vec<u32> = (0..200).collect();
        expected.sort_by_key(|&index| times[index as usize]);
        assert_eq!(
            std::iter::from_fn(|| agenda.advance()).map(|event| event.index).collect::<Vec<_>>(),
            expected
        );
    }
}
