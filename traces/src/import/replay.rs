//! Checks a schedule against the trace that it was made from.

use lanecast_model::{Op, Profile, Schedule, Time, json, simulate_timeline};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    clock::duration,
    draft::{Correction, Draft},
};
use crate::Doubt;

/// A replay is close if it is within this share of the recorded span, or within a few launches.
const TOLERANCE: f64 = 0.03;
const LEAST_TOLERANCE: Time = Time::from_nanos(20_000);

/// The span from the start of the GPU's first work to the end of its last, in a trace and in its replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Replay {
    /// In the trace.
    #[serde(rename = "recorded_us", with = "json::Micros")]
    pub recorded: Time,
    /// In a simulation of the program as it was recorded, on the machine that the trace implies.
    #[serde(rename = "replayed_us", with = "json::Micros")]
    pub replayed: Time,
}

impl Replay {
    /// Whether they agree within 3%, or within 20 µs.
    pub fn is_close(self) -> bool {
        self.difference() <= self.tolerance()
    }

    pub(super) fn doubt(self) -> Option<Doubt> {
        let Self { recorded, replayed } = self;
        let reason =
            format!("the GPU's work spans {recorded} in the trace and {replayed} in its replay");
        (!self.is_close()).then(|| Doubt { factor: recorded.ratio(replayed), reason })
    }

    pub(super) fn difference(self) -> Time {
        self.replayed.max(self.recorded) - self.replayed.min(self.recorded)
    }

    fn tolerance(self) -> Time {
        self.recorded.scaled(TOLERANCE).max(LEAST_TOLERANCE)
    }

    /// Says how far off it is, and where that begins.
    pub(super) fn warning(self, draft: &Draft, profile: &Profile) -> String {
        let schedule = draft.classified(Correction::NONE, &profile.gpu);
        let Self { recorded, replayed } = self;
        let parting = self.parting(draft, &schedule, profile).map(|(time, op)| {
            let origin =
                op.origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
            format!(" They part {time} after the first operation starts, at {op}{origin}.")
        });
        format!(
            "The GPU's work spans {recorded} in the trace and {replayed} in its replay, so predictions from it may be as far off, and intervals are widened.{}",
            parting.unwrap_or_default()
        )
    }

    /// The first operation to end further from its recorded end than is tolerated, and its recorded start.
    fn parting<'s>(
        self,
        draft: &Draft,
        schedule: &'s Schedule,
        profile: &Profile,
    ) -> Option<(Time, &'s Op)> {
        let spans = simulate_timeline(schedule, profile).ok()?.spans;
        let mut replayed = vec![(Time::MAX, Time::ZERO); schedule.walk().count()];
        for span in spans {
            let (start, end) = &mut replayed[span.site.index()];
            (*start, *end) = (span.start.min(*start), span.end.max(*end));
        }
        let is_recorded =
            |op: &Op| op.work().is_some() && !op.is_callback() && !op.is_unexplained();
        let work = schedule.walk().filter(|(_, op)| is_recorded(op));
        let ran = draft.threads.iter().flat_map(|thread| &thread.ran);
        let all: Vec<_> =
            work.zip(ran).map(|((site, op), ran)| (op, ran, replayed[site.index()])).collect();

        let first_ran = all.iter().map(|(_, ran, _)| ran.start).min()?;
        let first_replayed = all.iter().map(|&(.., (start, _))| start).min()?;
        let parted = all.into_iter().filter(|&(_, ran, (_, end))| {
            let ends =
                Self { recorded: duration(ran.end - first_ran), replayed: end - first_replayed };
            ends.difference() > self.tolerance()
        });
        parted
            .map(|(op, ran, _)| (duration(ran.start - first_ran), op))
            .min_by_key(|&(time, _)| time)
    }
}
