//! Finds the allocations that PyTorch's profiler does not record.
//!
//! It leaves out the driver's calls on virtual memory, which `expandable_segments` makes. They show
//! only in the time of the operator that asks for the memory, and in a gap after the wait with which
//! `empty_cache` begins.

use crate::{
    names::Meaning,
    recording::{CallKind, Recording, Scope, ScopeKind, process_of},
};
use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

/// Memory that PyTorch has at hand takes far fewer nanoseconds than this.
const LEAST_ALLOCATION: i64 = 150_000;
/// Fewer may be the operating system's doing.
const LEAST_COUNT: usize = 3;
/// Unmapping takes up to this many times as long as mapping. The rest of a gap is other work.
const LONGEST_FREE: i64 = 2;

/// A thread, and a time that it spends in the driver.
type Hidden = (u64, Range<i64>);

/// Adds a call for each allocation, and for each free among them.
pub(super) fn add_calls(recording: &mut Recording) {
    let allocations = allocations(recording);
    if allocations.len() < LEAST_COUNT {
        return;
    }
    let frees = frees(recording, &allocations);
    // With its wait, an unmapping does what `cudaFree` does.
    let waits: HashSet<(u64, i64)> =
        frees.iter().map(|(thread, time)| (*thread, time.start)).collect();
    recording.calls.retain(|call| !waits.contains(&(call.thread, call.time.start)));
    for (name, calls) in [("cuMemMap", allocations), ("cudaFree", frees)] {
        for (thread, time) in calls {
            recording.add_call(name, thread, time, (process_of(thread), 0));
        }
    }
}

/// By thread and in order of time.
fn allocations(recording: &Recording) -> Vec<Hidden> {
    let is_slow = |scope: &&Scope| {
        scope.time.end - scope.time.start > LEAST_ALLOCATION
            && recording.names.means(scope.name, Meaning::Allocates)
    };
    let mut slow: Vec<Hidden> = recording
        .scopes
        .iter()
        .filter(is_slow)
        .map(|scope| (scope.thread, scope.time.clone()))
        .collect();
    slow.sort_unstable_by_key(|(thread, time)| (*thread, time.start, -time.end));
    slow.dedup_by(|inner, outer| inner.0 == outer.0 && inner.1.start < outer.1.end);

    let around = |thread: u64, at: i64| {
        let index = slow.partition_point(|(own, time)| (*own, time.end) <= (thread, at));
        slow.get(index)
            .is_some_and(|(own, time)| *own == thread && time.start <= at)
            .then_some(index)
    };
    let telling = recording.calls.iter().filter(|call| call.kind != CallKind::Other);
    let explained: HashSet<usize> =
        telling.filter_map(|call| around(call.thread, call.time.start)).collect();
    let is_paused = |time: &Range<i64>| {
        recording
            .pauses
            .iter()
            .any(|pause| pause.time.start < time.end && time.start < pause.time.end)
    };
    let hidden = slow
        .iter()
        .enumerate()
        .filter(|(index, (_, time))| !explained.contains(index) && !is_paused(time));
    hidden.map(|(_, allocation)| allocation.clone()).collect()
}

/// Between two allocations, the last wait for a stream that a gap without records follows, with that gap.
fn frees(recording: &Recording, allocations: &[Hidden]) -> Vec<Hidden> {
    let operators = recording.scopes.iter().filter(|scope| scope.kind == ScopeKind::Operator);
    let calls = recording.calls.iter().map(|call| (call.thread, call.time.start));
    let mut records: Vec<(u64, i64)> =
        operators.map(|scope| (scope.thread, scope.time.start)).chain(calls).collect();
    records.sort_unstable();

    let mut frees = BTreeMap::new();
    for wait in recording.calls.iter().filter(|call| call.kind == CallKind::SyncStream) {
        let (thread, start) = (wait.thread, wait.time.end);
        let earlier =
            allocations.partition_point(|(own, time)| (*own, time.end) <= (thread, start));
        let (own, mapping) = &allocations[earlier.saturating_sub(1)];
        let next = records.get(records.partition_point(|&record| record < (thread, start)));
        let Some(&(_, next)) = next.filter(|(own, _)| *own == thread) else { continue };
        let end = next.min(start + LONGEST_FREE * (mapping.end - mapping.start));
        if *own == thread && end - start > LEAST_ALLOCATION {
            let latest = frees.entry((thread, earlier)).or_insert((wait.time.start, end));
            *latest = (wait.time.start, end).max(*latest);
        }
    }
    frees.into_iter().map(|((thread, _), (start, end))| (thread, start..end)).collect()
}
