//! Says what changed between two versions of a program.

use std::{cmp::Reverse, collections::BTreeMap};

use lanecast_model::{
    Error, HostActivity, Interval, Op, Origin, Profile, Schedule, Site, Time, json, ops_by_site,
    simulate_abridged,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{CriticalPath, HostShare};

/// A change of less than this share of the longer program's time is left out.
const LEAST_SHARE: f64 = 0.001;

/// A way to split a program's time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    /// By what the critical path waited for. These parts add up to the total.
    CriticalPath,
    /// All the GPUs' work, by its origin, or else by its name.
    GpuOrigin,
    /// All the host's work and calls, by their origin. Waiting is left out.
    HostOrigin,
}

/// A program's time, split in every way.
#[derive(Debug, Clone, PartialEq)]
pub struct Breakdown {
    pub total: Time,
    pub interval: Interval,
    parts: BTreeMap<(Split, String), Time>,
}

/// The answer of [`compare`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Comparison {
    #[serde(rename = "before_us", with = "json::Micros")]
    pub before: Time,
    #[serde(rename = "after_us", with = "json::Micros")]
    pub after: Time,
    pub before_interval: Interval,
    pub after_interval: Interval,
    /// The parts whose time differs. Within each split, the largest change comes first.
    pub changes: Vec<Change>,
}

/// One part of a program's time, in both versions. A version without that part has zero.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Change {
    pub by: Split,
    pub name: String,
    #[serde(rename = "before_us", with = "json::Micros")]
    pub before: Time,
    #[serde(rename = "after_us", with = "json::Micros")]
    pub after: Time,
}

impl Breakdown {
    pub fn of(schedule: &Schedule, profile: &Profile) -> Result<Self, Error> {
        let (timeline, ops) = (simulate_abridged(schedule, profile)?, ops_by_site(schedule));
        let (total, skips) = (timeline.outcome.total, &timeline.skips);
        let op_at = |site: Site| ops[site.index()];

        let path = CriticalPath::of(schedule, &timeline).shares();
        let on_path = path
            .iter()
            .map(|share| (Split::CriticalPath, share.waited_for.to_string(), share.time));
        let on_gpu = timeline.spans.iter().map(|span| {
            let name = place(op_at(span.site)).unwrap_or_else(|| op_at(span.site).to_string());
            (Split::GpuOrigin, name, skips.weigh(span.start..span.end))
        });
        let busy = timeline.host.iter().filter(|span| span.activity != HostActivity::Blocked);
        let on_host = busy.map(|span| {
            let name =
                span.site.map(op_at).and_then(place).unwrap_or_else(|| HostShare::UNNAMED.into());
            (Split::HostOrigin, name, skips.weigh(span.start..span.end))
        });
        let mut parts: BTreeMap<_, Time> = BTreeMap::new();
        for (split, name, time) in on_path.chain(on_gpu).chain(on_host) {
            *parts.entry((split, name)).or_default() += time;
        }
        Ok(Self { total, interval: Interval::around(total, schedule, profile), parts })
    }

    /// That of `factor` times as much of the same work.
    pub fn scale(&mut self, factor: f64) {
        self.total = self.total.scaled(factor);
        self.interval = self.interval.scaled(factor);
        self.parts.values_mut().for_each(|time| *time = time.scaled(factor));
    }
}

/// An origin without what differs between versions anyway: the line, and a numbered range such
/// as a profiler's step.
fn place(op: &Op) -> Option<String> {
    let mut origin = Origin::clone(op.origin.as_ref()?);
    let is_numbered =
        |range: &str| range.rsplit_once('#').is_some_and(|(_, end)| end.parse::<u64>().is_ok());
    origin.range.take_if(|range| is_numbered(range));
    if let Some(file) = &mut origin.file
        && let Some((name, line)) = file.rsplit_once(':')
        && line.parse::<u32>().is_ok()
    {
        *file = name.into();
    }
    Some(origin.to_string()).filter(|name| !name.is_empty())
}

/// Sets two versions of a program side by side.
pub fn compare(before: &Breakdown, after: &Breakdown) -> Comparison {
    let mut times: BTreeMap<&(Split, String), [Time; 2]> = BTreeMap::new();
    for (side, breakdown) in [before, after].into_iter().enumerate() {
        breakdown
            .parts
            .iter()
            .for_each(|(part, &time)| times.entry(part).or_default()[side] = time);
    }
    let least = before.total.max(after.total).scaled(LEAST_SHARE);
    let changes = times.into_iter().map(|((by, name), [before, after])| Change {
        by: *by,
        name: name.clone(),
        before,
        after,
    });
    let mut changes: Vec<Change> = changes.filter(|change| change.size() > least).collect();
    changes.sort_by_key(|change| (change.by, Reverse(change.size())));
    Comparison {
        before: before.total,
        after: after.total,
        before_interval: before.interval,
        after_interval: after.interval,
        changes,
    }
}

impl Comparison {
    /// By how many percent the second version is slower. Negative if it is faster.
    pub fn slowdown_percent(&self) -> f64 {
        if self.after == self.before {
            0.0
        } else {
            (self.after.micros() / self.before.micros() - 1.0) * 100.0
        }
    }
}

impl Change {
    /// How far the two times lie apart.
    pub fn size(&self) -> Time {
        self.before.max(self.after) - self.before.min(self.after)
    }
}
