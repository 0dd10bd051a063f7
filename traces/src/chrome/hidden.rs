//! Finds the allocations that PyTorch's profiler does not record.
//!
//! It leaves out the driver's calls on virtual memory, which `expandable_segments` makes. They show
//! only in the time of the operator that asks for the memory.

use super::event::process_of;
use crate::{
    names::Meaning,
    recording::{CallKind, Recording, Scope},
};
use std::{collections::HashSet, ops::Range};

/// Memory that PyTorch has at hand takes far fewer nanoseconds than this.
const LEAST_ALLOCATION: i64 = 150_000;
/// Fewer may be the operating system's doing.
const LEAST_COUNT: usize = 3;

/// Adds a call for each.
pub(super) fn add_allocations(recording: &mut Recording) {
    let is_slow = |scope: &&Scope| {
        scope.time.end - scope.time.start > LEAST_ALLOCATION
            && recording.names.means(scope.name, Meaning::Allocates)
    };
    let mut slow: Vec<(u64, Range<i64>)> = recording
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
    let hidden: Vec<_> = hidden.map(|(_, allocation)| allocation.clone()).collect();

    if hidden.len() >= LEAST_COUNT {
        for (thread, time) in hidden {
            recording.add_call("cuMemMap", thread, time, (process_of(thread), 0));
        }
    }
}
