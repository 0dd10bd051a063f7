//! Splits the host's time between two calls by what it was in.

use std::{ops::Range, sync::Arc};

use super::{
    draft::{HostKind, HostTime},
    origins::{Origins, Place},
    overhead::Ledger,
    pauses::Pauses,
};
use crate::recording::PauseKind;
use indexmap::IndexMap;
use lanecast_model::Origin;

/// Time in one place gets an operation of its own from this length on. The rest is kept together.
const LEAST_APART: i64 = 1_000_000;

/// A thread's time between the parts that the simulator works out.
pub(super) struct Stretch {
    pub(super) thread: u64,
    /// It runs backwards where the real calls were quicker than the profile's.
    pub(super) time: Range<i64>,
    /// The time whose records it is charged with, which takes in the next call.
    pub(super) records: Range<i64>,
    /// What that call costs in the simulator.
    pub(super) call: i64,
}

pub(super) struct HostClock<'r> {
    pub(super) origins: Origins<'r>,
    pub(super) pauses: Pauses,
    pub(super) ledger: Ledger,
}

impl HostClock<'_> {
    pub(super) fn origin_at(&mut self, thread: u64, time: i64) -> Option<Arc<Origin>> {
        self.origins.origin(self.origins.at(thread, time))
    }

    /// The origin of the first use that `thread` is in at `time`, if there is one.
    pub(super) fn first_use_at(&mut self, thread: u64, time: i64) -> Option<Arc<Origin>> {
        let (_, PauseKind::FirstUse(name)) = self.pauses.within(thread, time..time + 1).next()?
        else {
            return None;
        };
        Some(self.origins.first_use(name, self.origins.at(thread, time)))
    }

    pub(super) fn split(
        &mut self,
        Stretch { thread, time, records, call }: Stretch,
    ) -> Vec<HostTime> {
        let (mut pieces, mut by_place) = (Vec::new(), IndexMap::<Place, i64>::new());
        let (mut reached, mut own) = (time.start, time.end - time.start);
        let mut work = |origins: &Origins, time: Range<i64>| {
            if !time.is_empty() {
                origins
                    .during(thread, time)
                    .into_iter()
                    .for_each(|(place, nanos)| *by_place.entry(place).or_default() += nanos);
            }
        };
        for (pause, kind) in self.pauses.within(thread, time.clone()) {
            work(&self.origins, reached..pause.start);
            let nanos = pause.end - pause.start;
            reached = pause.end;
            own -= nanos;
            match kind {
                PauseKind::Profiler => {
                    pieces.push(HostTime { nanos, kind: HostKind::Stall, origin: None })
                }
                PauseKind::FirstUse(name) => {
                    let origin =
                        Some(self.origins.first_use(name, self.origins.at(thread, pause.start)));
                    pieces.push(HostTime { nanos, kind: HostKind::Work { overhead: 0.0 }, origin });
                }
                PauseKind::StartUp | PauseKind::FullQueue => {}
            }
        }
        work(&self.origins, reached..time.end);

        let overhead = self.ledger.overhead(thread, records, (own + call) as f64);
        let (long, short): (Vec<_>, Vec<_>) =
            by_place.into_iter().partition(|&(_, nanos)| nanos >= LEAST_APART);
        let most = short.into_iter().max_by_key(|&(_, nanos)| nanos).map(|(place, _)| place);
        let rest =
            (most.unwrap_or_default(), own - long.iter().map(|(_, nanos)| nanos).sum::<i64>());
        for (place, nanos) in long.into_iter().chain([rest]) {
            let share = if own > 0 { nanos as f64 / own as f64 } else { 1.0 };
            let kind = HostKind::Work { overhead: overhead * share };
            pieces.push(HostTime { nanos, kind, origin: self.origins.origin(place) });
        }
        pieces
    }
}
