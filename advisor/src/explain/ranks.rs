//! Splits each rank's time in collectives into waiting for the others and moving data.

use std::{collections::BTreeMap, ops::Range};

use lanecast_model::{Schedule, Time, Timeline, Unit, json, ops_by_site};
use schemars::JsonSchema;
use serde::Serialize;

use crate::usage::covered;

/// One rank's time in collectives. Where two of its collectives run at once, that time counts once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct RankTime {
    /// In a schedule that declares no ranks, each GPU is one.
    pub rank: u32,
    /// For its peers to arrive.
    #[serde(rename = "waiting_us", with = "json::Micros")]
    pub waiting: Time,
    /// While data moves.
    #[serde(rename = "moving_us", with = "json::Micros")]
    pub moving: Time,
    /// The part of that with no kernel beside it.
    #[serde(rename = "exposed_us", with = "json::Micros")]
    pub exposed: Time,
}

#[derive(Default)]
struct Stretches {
    waiting: Vec<Range<Time>>,
    moving: Vec<Range<Time>>,
    computing: Vec<Range<Time>>,
}

pub(super) fn rank_of_gpu(schedule: &Schedule, device: u32) -> u32 {
    schedule.rank_of_device(device).map_or(device, |rank| rank.rank)
}

/// By rank. A program without ranks and collectives has none.
pub(super) fn of(schedule: &Schedule, timeline: &Timeline) -> Vec<RankTime> {
    let mut ranks =
        BTreeMap::from_iter(schedule.ranks.iter().map(|rank| (rank.rank, Stretches::default())));
    for meeting in &timeline.meetings {
        for span in meeting.spans.iter().map(|&span| &timeline.spans[span]) {
            let own = ranks.entry(rank_of_gpu(schedule, span.device)).or_default();
            own.waiting.push(span.start..meeting.began);
            own.moving.push(meeting.began..span.end);
        }
    }
    if ranks.is_empty() {
        return Vec::new();
    }
    let ops = ops_by_site(schedule);
    let kernels = timeline
        .spans
        .iter()
        .filter(|span| span.unit == Unit::Sms && ops[span.site.index()].kernel().is_some());
    for span in kernels {
        if let Some(own) = ranks.get_mut(&rank_of_gpu(schedule, span.device)) {
            own.computing.push(span.start..span.end);
        }
    }
    let within = |stretches: Vec<Range<Time>>| covered(stretches, &timeline.skips);
    let time = |(rank, Stretches { waiting, moving, computing })| {
        let exposed = within([&moving[..], &computing].concat()) - within(computing);
        RankTime { rank, waiting: within(waiting), moving: within(moving), exposed }
    };
    ranks.into_iter().map(time).collect()
}
