//! Estimates what the profiler added to the host's time.
//!
//! Each record costs a fixed multiple of a time that the trace itself shows, so the estimate follows
//! the speed of the host. The multiples are fitted to the probes in `benches/overhead`.

use std::ops::Range;

use foldhash::HashMap;

use statrs::statistics::{Data, OrderStatistics};

use super::steps::Step;
use crate::recording::{CallKind, Recording, Scope, ScopeKind};

/// An operator or a range, in entries: the time from an operator's start to that of the first in it.
const OPERATOR: f64 = 1.48;
/// A Python function, in entries.
const FRAME: f64 = 0.54;
/// A CUDA call, in launches. The profiler hooks every call, and records only some.
const CALL: f64 = 0.044;
/// Each node of a launched graph, in launches.
const GRAPH_NODE: f64 = 0.17;
/// Records push the program out of the caches, which makes up this share of its own time near them.
const EVICTION: f64 = 0.3;
/// How far that reaches, as a multiple of the records' time. A long wait is slowed no more than a short one.
const EVICTION_REACH: f64 = 4.0;
/// Records never make up more of a stretch than this.
const LARGEST_SHARE: f64 = 0.8;

/// For a trace without launches.
const USUAL_LAUNCH: f64 = 5_000.0;
/// Slower launches were blocked, or cold.
const SLOWEST_LAUNCH: f64 = 12_000.0;
/// An entry in launches, for a trace without nested operators, and at most.
const USUAL_ENTRY: f64 = 0.1;
const SLOWEST_ENTRY: f64 = 0.22;
/// A larger jump in the calls' numbers is not of one thread's making.
const MOST_UNRECORDED_CALLS: u64 = 200;

/// By thread: the time of each record, and the nanoseconds that all up to it have cost.
pub(super) struct Ledger(HashMap<u64, Vec<(i64, f64)>>);

impl Ledger {
    pub(super) fn of(recording: &Recording, steps: &[Step]) -> Self {
        let launch =
            launch_time(recording, steps).map_or(USUAL_LAUNCH, |time| time.min(SLOWEST_LAUNCH));
        let entry = entry_time(&recording.scopes)
            .map_or(USUAL_ENTRY * launch, |time| time.min(SLOWEST_ENTRY * launch));

        let mut by_thread: HashMap<u64, Vec<(i64, f64)>> = HashMap::default();
        let mut charge =
            |thread, time, cost| by_thread.entry(thread).or_default().push((time, cost));
        for scope in &recording.scopes {
            let entries = if scope.kind == ScopeKind::Frame { FRAME } else { OPERATOR };
            charge(scope.thread, scope.time.start, entries * entry);
        }
        for pair in recording.calls.windows(2) {
            let ((_, before), call) = (pair[0].correlation, &pair[1]);
            let calls = call.correlation.1.saturating_sub(before).min(MOST_UNRECORDED_CALLS);
            charge(call.thread, call.time.start, calls as f64 * CALL * launch);
        }
        for step in steps.iter().filter(|step| step.kind == CallKind::GraphLaunch) {
            let beyond_launch = ((step.time.end - step.time.start) as f64 - launch).max(0.0);
            let nodes = step.activities.len() as f64;
            charge(step.thread, step.time.start, beyond_launch.min(nodes * GRAPH_NODE * launch));
        }
        for records in by_thread.values_mut() {
            records.sort_unstable_by_key(|&(time, _)| time);
            let mut sum = 0.0;
            for (_, cost) in records {
                sum += *cost;
                *cost = sum;
            }
        }
        Self(by_thread)
    }

    /// The overhead in the nanoseconds for which `thread` was `busy` during `time`.
    pub(super) fn overhead(&self, thread: u64, time: Range<i64>, busy: f64) -> f64 {
        let records = self.0.get(&thread).map_or(&[][..], Vec::as_slice);
        let cost_before = |end: i64| {
            records[..records.partition_point(|&(time, _)| time < end)]
                .last()
                .map_or(0.0, |&(_, sum)| sum)
        };
        let direct =
            (cost_before(time.end) - cost_before(time.start)).min(LARGEST_SHARE * busy).max(0.0);
        direct + EVICTION * (busy - direct).clamp(0.0, EVICTION_REACH * direct)
    }
}

fn launch_time(recording: &Recording, steps: &[Step]) -> Option<f64> {
    let launches = steps.iter().filter(|step| {
        step.kind == CallKind::Launch
            && step.function.is_some()
            && step.activities(recording).iter().any(|work| work.is_kernel())
    });
    median(launches.map(|step| step.time.end - step.time.start))
}

fn entry_time(scopes: &[Scope]) -> Option<f64> {
    let operators = || scopes.iter().filter(|scope| scope.kind != ScopeKind::Frame);
    let nested = operators()
        .zip(operators().skip(1))
        .filter(|(outer, inner)| outer.thread == inner.thread && inner.time.end <= outer.time.end);
    median(nested.map(|(outer, inner)| inner.time.start - outer.time.start))
}

pub(super) fn median(nanos: impl Iterator<Item = i64>) -> Option<f64> {
    let all: Vec<f64> = nanos.map(|nanos| nanos as f64).collect();
    (!all.is_empty()).then(|| Data::new(all).median())
}
