//! Finds that a loop's turns bring the same events again, to the picosecond.
//!
//! Once the work in flight is like that which brought them, the machine's state repeats too,
//! and a skip is exact.

use super::{
    mark::{Mark, events_between_marks},
    pulse::{LONG_TURN, Pulse},
    stride::{Skip, Stride},
};
use crate::sim::machine::Machine;

/// A pattern counts once it has been seen this often.
const FEWEST_PERIODS: usize = 2;
/// The turns in which a pattern is looked for. Their number doubles while none is found.
const WINDOW: std::ops::RangeInclusive<usize> = 8..=1 << 14;
/// The end of a run can differ from its middle, so the critical path needs room to come back.
/// A long period has that room in the turn that is under way.
const PERIODS_LEFT: u64 = 2;
/// After a refusal, the next try comes when the pattern has lasted longer by one part in this many.
const RETRY: usize = 16;

pub(super) struct Repetition {
    /// Where the earliest pattern started, and where this one does.
    origin: Option<Mark>,
    first: Option<Mark>,
    pattern: Pattern,
    next_try: usize,
    /// At the start of the turn under way.
    digest: u64,
    /// The count of events at the last mark.
    marked_at: u64,
    /// The most tasks that have been in flight, and whether that has grown since the first mark.
    fullest: u64,
    is_filling: bool,
}

/// What tells one turn from another: its events, and the tasks in flight after it.
type Turn = (u64, u64);

impl Repetition {
    pub(super) fn new(pulse: &Pulse) -> Self {
        Self {
            origin: None,
            first: None,
            pattern: Pattern::with_room(*WINDOW.start()),
            next_try: 0,
            digest: pulse.digest,
            marked_at: pulse.events,
            fullest: 0,
            is_filling: false,
        }
    }

    pub(super) fn note_turn(&mut self, machine: &Machine, pulse: &Pulse) -> Option<Skip> {
        let in_flight = machine.gpus.in_flight();
        let digest = pulse.digest.wrapping_sub(std::mem::replace(&mut self.digest, pulse.digest));
        self.is_filling |= in_flight > self.fullest;
        self.fullest = self.fullest.max(in_flight);
        if self.first.is_some() && !self.pattern.add((digest, in_flight)) {
            self.give_up();
        }
        if pulse.events - self.marked_at < events_between_marks(machine) {
            return None;
        }
        let Some(first) = &self.first else {
            self.first = Some(Mark::of(machine, pulse));
            (self.marked_at, self.is_filling) = (pulse.events, false);
            return None;
        };
        let periods =
            self.pattern.whole_periods().filter(|_| self.pattern.turns >= self.next_try)?;
        self.next_try = self.pattern.turns + self.pattern.turns / RETRY;
        self.marked_at = pulse.events;
        let last = Mark::of(machine, pulse);
        let stride = Stride::between(first, &last)?;
        if !stride.is_exact(periods as u64, self.origin.as_ref().unwrap_or(first)) {
            return None;
        }
        let is_long = pulse.events - first.pulse.events >= LONG_TURN * periods as u64;
        stride.divided(periods as u64).skip(machine, if is_long { 0 } else { PERIODS_LEFT })
    }

    /// Queues that are still filling explain the lack of a pattern, so the window need not grow.
    fn give_up(&mut self) {
        let room = if self.is_filling { self.pattern.room } else { 2 * self.pattern.room };
        self.pattern = Pattern::with_room(room.min(*WINDOW.end()));
        self.origin = self.origin.take().or(self.first.take());
        self.next_try = 0;
    }
}

/// The shortest period of a sequence, by the failure function of Knuth, Morris and Pratt.
struct Pattern {
    /// The first turns, each with the length of the longest start that ends there again.
    kept: Vec<(Turn, usize)>,
    room: usize,
    turns: usize,
}

impl Pattern {
    fn with_room(room: usize) -> Self {
        Self { kept: Vec::new(), room, turns: 0 }
    }

    /// Returns false if its room is used up, and `turn` does not continue a period.
    fn add(&mut self, turn: Turn) -> bool {
        self.turns += 1;
        if self.kept.len() == self.room {
            let period = self.period();
            return 2 * period <= self.room && self.kept[(self.turns - 1) % period].0 == turn;
        }
        let mut candidate = self.kept.last().map(|&(_, border)| border);
        while let Some(border) = candidate.filter(|&border| self.kept[border].0 != turn) {
            candidate = border.checked_sub(1).map(|shorter| self.kept[shorter].1);
        }
        self.kept.push((turn, candidate.map_or(0, |border| border + 1)));
        true
    }

    fn period(&self) -> usize {
        self.kept.last().map_or(1, |&(_, border)| self.kept.len() - border)
    }

    fn whole_periods(&self) -> Option<usize> {
        let period = self.period();
        (self.turns >= FEWEST_PERIODS * period && self.turns.is_multiple_of(period))
            .then(|| self.turns / period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_like_turns_within_a_longer_period_does_not_hide_it() {
        let mut pattern = Pattern::with_room(16);
        let turns = [1, 1, 1, 1, 2].into_iter().cycle();
        assert!(turns.take(40).all(|digest| pattern.add((digest, 0))));
        assert_eq!(pattern.whole_periods(), Some(8));
        assert!(!pattern.add((2, 0)));
    }
}
