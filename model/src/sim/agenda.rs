//! Keeps the clock and the events still to come. Events at the same time come first in, first out.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::ids::{GpuId, QueueId, RouteId, TaskId, WaveId};
use crate::{Time, program::ThreadId};

/// The soonest events are kept in a sorted array, which beats a heap at this size.
const NEAR: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    /// A host thread continues.
    Thread(ThreadId),
    /// The task at the head of a queue may go.
    QueueReady(QueueId),
    /// An engine has set a copy up.
    StartupDone(TaskId),
    /// The first flow on a route may have moved its last byte.
    FlowDue(RouteId),
    /// A wave of blocks may have ended.
    WaveDue(GpuId, WaveId),
}

/// An event as one word, because a processor stalls on reading whole what it has just written in
/// parts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Packed(u64);

impl Packed {
    #[inline(always)]
    fn of(event: Event) -> Self {
        let (kind, gpu, index): (u64, u16, u32) = match event {
            Event::Thread(thread) => (0, 0, thread.raw()),
            Event::QueueReady(queue) => (1, 0, queue.raw()),
            Event::StartupDone(task) => (2, 0, task.raw()),
            Event::FlowDue(route) => (3, 0, route.raw()),
            Event::WaveDue(gpu, wave) => (4, gpu.raw(), wave.raw()),
        };
        Self(kind << 56 | u64::from(gpu) << 32 | u64::from(index))
    }

    #[inline(always)]
    fn event(self) -> Event {
        let (gpu, index) = ((self.0 >> 32) as u16, self.0 as u32);
        match self.0 >> 56 {
            0 => Event::Thread(ThreadId::from_raw(index)),
            1 => Event::QueueReady(QueueId::from_raw(index)),
            2 => Event::StartupDone(TaskId::from_raw(index)),
            3 => Event::FlowDue(RouteId::from_raw(index)),
            _ => Event::WaveDue(GpuId::from_raw(gpu), WaveId::from_raw(index)),
        }
    }
}

/// One instant, by the clock and with the skipped time.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) clock: Time,
    pub(super) elapsed: Time,
}

#[derive(Default)]
pub(super) struct Agenda {
    now: Time,
    /// The time of the turns that were skipped, for which the clock stood still.
    skipped: Time,
    /// The first `near_count` are sorted with the soonest last, and all come before those in `far`.
    near: [(Time, Packed); NEAR],
    near_count: usize,
    /// By time and then by a serial number.
    far: BinaryHeap<Reverse<(Time, i64, Packed)>>,
    serial: i64,
}

impl Agenda {
    pub(super) fn now(&self) -> Time {
        self.now
    }

    pub(super) fn skipped(&self) -> Time {
        self.skipped
    }

    /// The time since the start of the run.
    #[inline]
    pub(super) fn elapsed(&self) -> Time {
        self.now + self.skipped
    }

    pub(super) fn len(&self) -> usize {
        self.near_count + self.far.len()
    }

    /// The events to come, in no order.
    pub(super) fn events(&self) -> impl Iterator<Item = (Time, Event)> {
        let far = self.far.iter().map(|&Reverse((at, _, event))| (at, event));
        let all = self.near[..self.near_count].iter().copied().chain(far);
        all.map(|(at, event)| (at, event.event()))
    }

    /// Lets `time` pass without the clock. Only the `timers`, which are sorted, come that much nearer.
    pub(super) fn skip(&mut self, time: Time, timers: &[(Time, Event)]) {
        self.skipped += time;
        if timers.is_empty() {
            return;
        }
        let now = self.now;
        let in_order: Vec<_> =
            std::iter::from_fn(|| self.advance().map(|event| (self.now, event))).collect();
        self.now = now;
        for (at, event) in in_order {
            let is_timer = timers.binary_search(&(at, event)).is_ok();
            self.schedule(if is_timer { at - time } else { at }, event);
        }
    }

    #[inline(always)]
    pub(super) fn schedule(&mut self, at: Time, event: Event) {
        let event = Packed::of(event);
        if (self.near_count == NEAR || !self.far.is_empty()) && self.overflow(at, event) {
            return;
        }
        let mut place = self.near_count % NEAR;
        while place > 0 && self.near[place - 1].0 <= at {
            self.near[place] = self.near[place - 1];
            place -= 1;
        }
        self.near[place] = (at, event);
        self.near_count += 1;
    }

    /// Moves the clock to the next event.
    #[inline(always)]
    pub(super) fn advance(&mut self) -> Option<Event> {
        let (at, event) = match self.near_count.checked_sub(1) {
            Some(last) => {
                self.near_count = last;
                self.near[last % NEAR]
            }
            None => self.pop_far()?,
        };
        self.now = at;
        Some(event.event())
    }

    /// Moves the clock to `at` if nothing happens until then, which saves an event.
    #[inline(always)]
    pub(super) fn advance_to(&mut self, at: Time) -> bool {
        let next =
            self.near[..self.near_count].last().map(|&(next, _)| next).or_else(|| self.next_far());
        let clear = next.is_none_or(|next| next > at);
        if clear {
            self.now = at;
        }
        clear
    }

    #[cold]
    fn pop_far(&mut self) -> Option<(Time, Packed)> {
        self.far.pop().map(|Reverse((at, _, event))| (at, event))
    }

    fn next_far(&self) -> Option<Time> {
        self.far.peek().map(|&Reverse((at, ..))| at)
    }

    /// Puts the event in `far` and returns true, or else makes room for it in `near`.
    #[cold]
    fn overflow(&mut self, at: Time, event: Packed) -> bool {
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
            agenda.schedule(Time::from_picos(time), Event::Thread(ThreadId::from_raw(index)));
        }
        let mut expected: Vec<u32> = (0..200).collect();
        expected.sort_by_key(|&index| times[index as usize]);
        let expected = expected.into_iter().map(|index| Event::Thread(ThreadId::from_raw(index)));
        assert!(std::iter::from_fn(|| agenda.advance()).eq(expected));
    }
}
