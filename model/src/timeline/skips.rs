//! Notes the turns of loops that a timeline leaves out, and what the rest of it stands for.

use std::{collections::BinaryHeap, fmt, ops::Range};

use crate::Time;

/// Turns that were not run, at the end of a stretch that is like them.
#[derive(Debug, Clone, PartialEq)]
pub struct SkippedTurns {
    /// Of the loop that was seen to settle.
    pub turns: u64,
    pub time: Time,
    /// On the timeline.
    pub stretch: Range<Time>,
    /// How many such stretches they make.
    pub times: f64,
    /// Whether they were skipped only because the timeline had no room for them.
    pub is_estimate: bool,
}

impl fmt::Display for SkippedTurns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} more turns like these, in {}", self.turns, self.time)
    }
}

/// All that a timeline leaves out. Its clock stands still for each skip.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Skips {
    all: Vec<SkippedTurns>,
    /// From each time on, for how many moments of the run one of the timeline stands.
    weights: Vec<Weight>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Weight {
    from: Time,
    factor: f64,
    /// What the timeline before `from` stands for.
    before: Time,
}

impl Skips {
    /// `all` are in order of time.
    pub(crate) fn new(all: Vec<SkippedTurns>) -> Self {
        // Going backwards, a skip counts as often as the later stretches that hold it.
        let (mut changes, mut open) = (Vec::new(), BinaryHeap::<(Time, usize)>::new());
        let (mut factor, mut added) = (1.0, vec![0.0; all.len()]);
        for (index, skip) in all.iter().enumerate().rev() {
            while let Some(&(start, later)) = open.peek()
                && start >= skip.stretch.end
            {
                factor -= added[later];
                open.pop();
            }
            added[index] = factor * skip.times;
            factor += added[index];
            open.push((skip.stretch.start, index));
            changes.extend([(skip.stretch.start, added[index]), (skip.stretch.end, -added[index])]);
        }
        changes.sort_by_key(|&(at, _)| at);
        let mut weight = Weight::WHOLE;
        let change = |(from, by): (Time, f64)| {
            weight = Weight { from, factor: weight.factor + by, before: weight.until(from) };
            weight
        };
        Self { weights: changes.into_iter().map(change).collect(), all }
    }

    /// In order of time.
    pub fn all(&self) -> &[SkippedTurns] {
        &self.all
    }

    /// Whether any turns were skipped in a loop that had not settled.
    pub fn are_estimated(&self) -> bool {
        self.all.iter().any(|skip| skip.is_estimate)
    }

    /// The time of the whole run for which this part of the timeline stands.
    pub fn weigh(&self, Range { start, end }: Range<Time>) -> Time {
        self.weight_at(end).until(end) - self.weight_at(start).until(start)
    }

    /// How often what starts at this time of the timeline happens in the whole run.
    pub fn runs_at(&self, time: Time) -> f64 {
        self.weight_at(time).factor
    }

    /// Makes everything stand for `ratio` times as much.
    pub(crate) fn scale(&mut self, ratio: f64) {
        self.weights.insert(0, Weight::WHOLE);
        for Weight { factor, before, .. } in &mut self.weights {
            (*factor, *before) = (*factor * ratio, before.scaled(ratio));
        }
    }

    fn weight_at(&self, time: Time) -> Weight {
        let begun = self.weights.partition_point(|weight| weight.from <= time);
        self.weights[..begun].last().copied().unwrap_or(Weight::WHOLE)
    }
}

impl Weight {
    const WHOLE: Self = Self { from: Time::ZERO, factor: 1.0, before: Time::ZERO };

    /// What the timeline up to `time` stands for.
    fn until(self, time: Time) -> Time {
        self.before + (time - self.from).stretched(self.factor)
    }
}
