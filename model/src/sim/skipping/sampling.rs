//! Lets a part of a loop stand for the rest, although it has not settled.
//!
//! This is only for a timeline that is running out of room. No total is taken from such a run.

use super::{
    mark::{Mark, events_between_marks},
    pulse::Pulse,
    stride::{Skip, Stride},
};
use crate::{program::OpenLoop, sim::machine::Machine};

/// A sample ends once it has this many events.
const MOST_EVENTS: u64 = 1 << 13;
/// It ends sooner if the rest of its loop is at most this many times as long.
const STANDS_FOR: u64 = 32;

#[derive(Default)]
pub(super) struct Sampling {
    /// With the turns that were left then.
    start: Option<(Mark, u64)>,
}

impl Sampling {
    pub(super) fn note_turn(
        &mut self,
        open: OpenLoop,
        machine: &Machine,
        pulse: &Pulse,
    ) -> Option<Skip> {
        if let Some((start, left_then)) = &self.start {
            let (events, turns) = (pulse.events - start.pulse.events, left_then - open.turns_left);
            let is_enough = events >= MOST_EVENTS || turns * STANDS_FOR >= open.turns_left;
            if !is_enough || events < events_between_marks(machine) {
                return None;
            }
        }
        let end = Mark::of(machine, pulse);
        let stride = self.start.as_ref().and_then(|(start, _)| Stride::between(start, &end));
        let skip = stride.and_then(|stride| stride.estimate(machine));
        self.start = Some((end, open.turns_left));
        skip
    }
}
