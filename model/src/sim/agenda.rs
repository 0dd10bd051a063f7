//! The clock and the events still to come. Events at the same time come first in, first out.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::Time;

/// The soonest events are kept in a sorted array, which beats a heap at this size.
const NEAR: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Happening {
    /// A host thread continues.
    Host,
    /// The task at the head of a queue may go.
    QueueReady,
    /// An engine has set a copy up.
    StartupDone,
    /// The first flow on a route may have moved its last byte.
    FlowDue,
    /// A wave of blocks may have ended, on the event's device.
    WaveDue,
}

/// What happens, and to which thread, queue, task, route or wave.
///
/// It is one word, because a processor stalls on reading whole what it has just written in parts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Event(u64);

impl Happening {
    pub(super) fn to(self, index: u32) -> Event {
        Event((self as u64) << 56 | u64::from(index))
    }
}

impl Event {
    pub(super) fn on_device(self, device: usize) -> Self {
        Self(self.0 | (device as u64) << 32)
    }

    pub(super) fn what(self) -> Happening {
        match self.0 >> 56 {
            0 => Happening::Host,
            1 => Happening::QueueReady,
            2 => Happening::StartupDone,
            3 => Happening::FlowDue,
            _ => Happening::WaveDue,
        }
    }

    pub(super) fn device(self) -> usize {
        usize::from((self.0 >> 32) as u16)
    }

    pub(super) fn index(self) -> u32 {
        self.0 as u32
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

    #[inline(always)]
    pub(super) fn schedule(&mut self, at: Time, event: Event) {
        if (self.near_count == NEAR || !self.far.is_empty()) && self.overflow(at, event) {
            return;
        }
        let mut place = self.near_count % NEAR;
        while place > 0 {
            let (sooner, its_event) = self.near[place - 1];
            if sooner > at {
                break;
            }
            self.near[place] = (sooner, its_event);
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
    #[inline(never)]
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
            std::iter::from_fn(|| agenda.advance()).map(|event| event.index()).collect::<Vec<_>>(),
            expected
        );
    }
}
