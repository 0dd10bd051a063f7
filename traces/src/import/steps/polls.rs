//! Turns a loop that asks whether a stream or an event is done into one wait.

use std::collections::HashMap;

use super::step::Step;
use crate::recording::{CallKind, Recording, ScopeKind};

/// An allocator looks at each of its events once, which is over sooner than this.
const SHORTEST_LOOP: i64 = 50_000;
/// A loop may sleep between its queries. A longer gap is work of its own.
const LONGEST_SLEEP: i64 = 2_000_000;

/// The queries that are no part of a loop are dropped, and so count as host time.
pub(super) fn merge(steps: Vec<Step>, recording: &Recording) -> Vec<Step> {
    if !steps.iter().any(is_query) {
        return steps;
    }
    let operators = recording.scopes.iter().filter(|scope| scope.kind == ScopeKind::Operator);
    let mut entered: Vec<(u64, i64)> =
        operators.map(|scope| (scope.thread, scope.time.start)).collect();
    entered.sort_unstable();
    let operators_before = |thread, time| entered.partition_point(|&entry| entry < (thread, time));
    let target =
        |step: &Step| recording.syncs.get(&step.correlation).map(|sync| (sync.stream, sync.event));
    let continues = |last: &Step, step: &Step| {
        last.kind == step.kind
            && target(last) == target(step)
            && step.time.start - last.time.end < LONGEST_SLEEP
            && operators_before(step.thread, last.time.end)
                >= operators_before(step.thread, step.time.start)
    };

    let (mut merged, mut latest) = (Vec::<Step>::new(), HashMap::<u64, usize>::new());
    for step in steps {
        match latest.get(&step.thread).map(|&index| &mut merged[index]) {
            Some(last) if is_query(&step) && continues(last, &step) => {
                last.time.end = step.time.end;
                last.polls = true;
            }
            _ => {
                latest.insert(step.thread, merged.len());
                merged.push(step);
            }
        }
    }
    merged.retain(|step| {
        !is_query(step) || (step.polls && step.time.end - step.time.start >= SHORTEST_LOOP)
    });
    for step in merged.iter_mut().filter(|step| step.polls) {
        let is_of_stream = step.kind == CallKind::QueryStream;
        step.kind = if is_of_stream { CallKind::SyncStream } else { CallKind::SyncEvent };
    }
    merged
}

fn is_query(step: &Step) -> bool {
    matches!(step.kind, CallKind::QueryStream | CallKind::QueryEvent)
}
