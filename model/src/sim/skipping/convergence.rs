//! Finds that a loop's rate has converged, although its events never quite repeat.
//!
//! The latest turns are cut into equal batches. All must go at the same rate, and nothing may
//! change smoothly from one to the next: parts that drift apart now may collide later.

use std::collections::VecDeque;

use super::{
    mark::{Mark, events_between_marks},
    pulse::Pulse,
    stride::{Skip, Stride},
};
use crate::{program::ThreadId, sim::machine::Machine};

const BATCHES: usize = 8;
/// The events of the first batch. Later ones grow.
const FEWEST_EVENTS: u64 = 1 << 13;
/// How far one batch's rate may lie from that of all. Their mean is several times closer to the truth.
const SPREAD: f64 = 5e-4;
/// The error that is allowed from each other cause. Together they stay well within 0.1%.
const TOLERANCE: f64 = 2e-4;

pub(super) struct Convergence {
    /// The ends of the batches.
    marks: VecDeque<Mark>,
    /// The count of events at the start of the watch.
    began_at: u64,
    /// The turns of a batch, once the first has shown how many it takes.
    batch: Option<u64>,
    turns: u64,
    refusals: usize,
}

impl Convergence {
    pub(super) fn new(pulse: &Pulse) -> Self {
        Self { marks: VecDeque::new(), began_at: pulse.events, batch: None, turns: 0, refusals: 0 }
    }

    pub(super) fn note_turn(
        &mut self,
        thread: ThreadId,
        machine: &Machine,
        pulse: &Pulse,
    ) -> Option<Skip> {
        self.turns += 1;
        let is_due = match self.batch {
            Some(batch) => self.turns >= batch,
            None => {
                pulse.events - self.began_at >= FEWEST_EVENTS.max(events_between_marks(machine))
            }
        };
        if !is_due {
            return None;
        }
        self.batch = Some(std::mem::take(&mut self.turns));
        self.marks.push_back(Mark::of(machine, pulse));
        if self.marks.len() <= BATCHES {
            return None;
        }
        let skip = settled(self.marks.make_contiguous(), thread, machine);
        self.move_on();
        skip
    }

    /// Drops the oldest batch. Once all have been replaced, they are joined in pairs.
    fn move_on(&mut self) {
        self.refusals += 1;
        if !self.refusals.is_multiple_of(BATCHES / 2) {
            self.marks.pop_front();
            return;
        }
        self.marks = std::mem::take(&mut self.marks).into_iter().step_by(2).collect();
        self.batch = self.batch.map(|turns| 2 * turns);
    }
}

fn settled(marks: &[Mark], watched: ThreadId, machine: &Machine) -> Option<Skip> {
    let whole = Stride::between(marks.first()?, marks.last()?)?;
    let of_batches = |measure: fn(&Mark, &Mark) -> f64| -> Vec<f64> {
        marks.array_windows().map(|[before, after]| measure(before, after)).collect()
    };
    let times = of_batches(|before, after| (after.elapsed - before.elapsed).as_f64());
    for advance in whole.advances() {
        // The others are caught in the middle of a turn.
        let slack = if advance.thread == watched { 0.0 } else { 1.0 };
        let rate = advance.turns as f64 / times.iter().sum::<f64>();
        let keeps_rate = |([before, after], time): (&[Mark; 2], &f64)| {
            let turns = (advance.turns_left(before) - advance.turns_left(after)) as f64;
            (turns - rate * time).abs() <= SPREAD * turns + slack
        };
        if slack > TOLERANCE * advance.turns as f64
            || !marks.array_windows().zip(&times).all(keeps_rate)
        {
            return None;
        }
    }
    let unevenness =
        of_batches(|before, after| (after.pulse.unevenness - before.pulse.unevenness) as f64);
    let in_flight =
        of_batches(|_, after| after.lanes.iter().map(|lane| lane.in_flight() as f64).sum());
    if !whole.keeps_its_backlog(TOLERANCE) || !whole.renews_its_backlog() {
        return None;
    }
    let skip = whole.skip(machine, 0)?;
    let would_matter = |series: &Vec<f64>| drift(series) * skip.strides() as f64 > TOLERANCE;
    (![times, unevenness, in_flight].iter().any(would_matter)).then_some(skip)
}

/// How far a series moves, relative to its mean, if it does so smoothly. Noise gives 0.
///
/// By von Neumann's ratio, the squared steps of noise add up to twice its squared deviations.
fn drift(series: &[f64]) -> f64 {
    let mean = series.iter().sum::<f64>() / series.len() as f64;
    let deviations: f64 = series.iter().map(|value| (value - mean).powi(2)).sum();
    let steps: f64 = series.array_windows().map(|[before, after]| (after - before).powi(2)).sum();
    if steps < deviations { deviations.sqrt() / mean } else { 0.0 }
}
