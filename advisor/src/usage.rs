//! Says how busy each part of the machine was.

use std::{collections::BTreeMap, ops::Range};

use lanecast_model::{HostActivity, LinkUse, Schedule, Skips, Time, Timeline, Unit};
use schemars::JsonSchema;
use serde::Serialize;

/// The share of a run for which one engine, link or thread was in use.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Usage {
    /// What it is, such as `GPU 0 copy engine 1`.
    pub resource: String,
    /// For a link, the share of its bandwidth; otherwise of the time.
    pub busy_percent: f64,
}

/// The usage of everything that a run of `schedule` touched, the busiest first.
pub fn usage(schedule: &Schedule, timeline: &Timeline) -> Vec<Usage> {
    let skips = &timeline.skips;
    let mut by_unit: BTreeMap<_, Vec<Range<Time>>> = BTreeMap::new();
    for span in timeline.spans.iter().filter(|span| span.unit != Unit::Unexplained) {
        let device = (span.unit != Unit::Callbacks).then_some(span.device);
        by_unit.entry((device, span.unit)).or_default().push(span.start..span.end);
    }
    let mut by_thread: BTreeMap<usize, Time> = BTreeMap::new();
    for span in timeline.host.iter().filter(|span| span.activity != HostActivity::Blocked) {
        *by_thread.entry(span.thread).or_default() += skips.weigh(span.start..span.end);
    }
    let units = by_unit.into_iter().map(|((device, unit), spans)| match device {
        Some(device) => (format!("{} {unit}", schedule.name_of_gpu(device)), covered(spans, skips)),
        None => (unit.to_string(), covered(spans, skips)),
    });
    let links = timeline
        .links
        .iter()
        .map(|link| (format!("{} bandwidth", link.name), carried(link, skips)));
    let threads =
        by_thread.into_iter().map(|(thread, busy)| (schedule.name_of_thread(thread), busy));
    let share = |(resource, busy): (String, Time)| Usage {
        resource,
        busy_percent: busy.ratio(timeline.outcome.total) * 100.0,
    };
    let mut all: Vec<Usage> = units.chain(links).chain(threads).map(share).collect();
    all.sort_by(|a, b| b.busy_percent.total_cmp(&a.busy_percent));
    all
}

/// The time within at least one of `spans`.
pub(crate) fn covered(mut spans: Vec<Range<Time>>, skips: &Skips) -> Time {
    spans.sort_unstable_by_key(|span| span.start);
    let (mut total, mut reached) = (Time::ZERO, Time::ZERO);
    for Range { start, end } in spans {
        total += skips.weigh(start.max(reached)..end);
        reached = reached.max(end);
    }
    total
}

/// How long the traffic of the whole run would have taken at full bandwidth.
pub(crate) fn carried(link: &LinkUse, skips: &Skips) -> Time {
    link.stretches().map(|(start, end, share)| skips.weigh(start..end).scaled(share)).sum()
}
