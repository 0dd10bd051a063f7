//! Adds up the parts of a program that a longer run would not pay more often.

use super::{CriticalPath, PathStep};
use lanecast_model::{Role, Schedule, Time, Timeline, json, ops_by_site};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

/// Any trace has a little before and after its loop.
const LEAST_SHARE: f64 = 0.01;

/// Set-up, a loader's first batch or teardown, as far as it is on the critical path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct OneOff {
    pub role: Role,
    #[serde(rename = "time_us", with = "json::Micros")]
    pub time: Time,
}

/// `path` is that of `timeline`, which is a run of `schedule`.
pub(super) fn of(schedule: &Schedule, timeline: &Timeline, path: &CriticalPath) -> Vec<OneOff> {
    let ops = ops_by_site(schedule);
    let role_of = |step: &PathStep| {
        let on_gpu = step.span.map(|span| timeline.spans[span].site);
        let site = on_gpu.or_else(|| timeline.host[step.host_span?].site)?;
        ops[site.index()].role().filter(|role| role.is_one_off())
    };
    let mut times: BTreeMap<Role, Time> = BTreeMap::new();
    for (role, time) in path.steps.iter().filter_map(|step| Some((role_of(step)?, step.time))) {
        *times.entry(role).or_default() += time;
    }
    times.retain(|_, time| time.ratio(timeline.outcome.total) >= LEAST_SHARE);
    times.into_iter().map(|(role, time)| OneOff { role, time }).collect()
}
