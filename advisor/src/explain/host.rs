//! Breaks the critical path's host work down by what the host was in.

use std::{cmp::Reverse, collections::BTreeMap};

use lanecast_model::{Op, Schedule, Time, Timeline, json, ops_by_site};
use schemars::JsonSchema;
use serde::Serialize;

use super::path::{CriticalPath, WaitedFor};
use crate::fix::is_loading_data;

/// The host's own work in one place, as far as it is on the critical path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "HostWork")]
pub struct HostShare {
    pub name: String,
    #[serde(rename = "time_us", with = "json::Micros")]
    pub time: Time,
}

impl HostShare {
    pub const UNNAMED: &str = "code without a name";
}

/// The largest first. `path` is that of `timeline`, which is a run of `schedule`.
pub(super) fn shares(
    schedule: &Schedule,
    timeline: &Timeline,
    path: &CriticalPath,
) -> Vec<HostShare> {
    let ops = ops_by_site(schedule);
    let mut totals: BTreeMap<String, Time> = BTreeMap::new();
    for step in path.steps.iter().filter(|step| step.waited_for == WaitedFor::HostWork) {
        let site = step.host_span.and_then(|span| timeline.host[span].site);
        let name = site.and_then(|site| name_of(ops[site.index()]));
        *totals.entry(name.unwrap_or_else(|| HostShare::UNNAMED.into())).or_default() += step.time;
    }
    let mut shares: Vec<HostShare> =
        totals.into_iter().map(|(name, time)| HostShare { name, time }).collect();
    shares.sort_by_key(|share| Reverse(share.time));
    shares
}

/// All of a loader's time goes under its range, whichever operators it runs.
pub(super) fn name_of(op: &Op) -> Option<String> {
    let origin = op.origin.as_ref()?;
    let range = origin.range.clone().filter(|_| is_loading_data(op));
    let name = range.unwrap_or_else(|| origin.to_string());
    (!name.is_empty()).then_some(name)
}
