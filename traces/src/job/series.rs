//! A series is a rank's collectives of one kind in one group. Without groups, a stream stands for one.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use lanecast_model::CollectiveKind;

use super::pairing::Run;
use crate::recording::{CallKind, Group, Recording, TracedStream};

pub(super) struct Series {
    pub(super) group: Option<Arc<Group>>,
    pub(super) kind: Option<CollectiveKind>,
    pub(super) runs: Vec<Run>,
    /// The start of the first work in any of its streams.
    pub(super) watched_from: i64,
}

pub(super) fn of(recording: &Recording) -> Vec<Series> {
    if recording.collectives.is_empty() {
        return Vec::new();
    }
    let mut first_work: HashMap<TracedStream, i64> = HashMap::default();
    for work in &recording.activities {
        let first = first_work.entry(work.stream).or_insert(i64::MAX);
        *first = work.time.start.min(*first);
    }
    let mut all: BTreeMap<_, Series> = BTreeMap::new();
    for issued in recording.activities.chunk_by(|a, b| a.key() == b.key() && a.correlation != 0) {
        for (work, id) in issued.iter().filter_map(|work| Some((work, work.collective()?))) {
            let told = &recording.collectives[id];
            let call = recording.call_of(work).map(|call| recording.calls[call].kind);
            // A graph's nodes run on streams of the driver's choice, and count as its first one's GPU's.
            let is_in_graph = call.map_or(issued.len() > 1, |kind| kind == CallKind::GraphLaunch);
            let device = if is_in_graph { &issued[0] } else { work }.stream.device;
            let is_named = told.group.as_ref().is_some_and(|group| !group.name.is_empty());
            let stream = (!is_named && !is_in_graph).then_some(work.stream);
            let bytes = told.input.filter(|_| told.kind == Some(CollectiveKind::AllReduce));
            let key = (told.group.clone(), told.kind, device, stream);
            let (group, kind, runs) = (told.group.clone(), told.kind, Vec::new());
            let series =
                all.entry(key).or_insert(Series { group, kind, runs, watched_from: i64::MAX });
            series.runs.push(Run { time: work.time.clone(), bytes, id });
            series.watched_from = series.watched_from.min(first_work[&work.stream]);
        }
    }
    all.values_mut().for_each(|series| series.runs.sort_by_key(|run| run.time.end));
    all.into_values().collect()
}

pub(super) fn first_end(all: &[Series]) -> i64 {
    all.iter().map(|series| series.runs[0].time.end).min().unwrap_or(0)
}
