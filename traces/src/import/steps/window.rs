//! Finds the stretch of a trace that a selection names.

use std::{collections::BTreeSet, ops::Range};

use lanecast_model::Time;

use super::step::Step;
use crate::{
    Error,
    import::{
        clock::{duration, nanos},
        selection::Selection,
    },
    recording::{Recording, ScopeKind},
};

const RANGE_NAMES_SHOWN: usize = 12;
/// Starting CUDA takes a process at least this long.
const LEAST_SET_UP: i64 = 100_000_000;

/// The time in which the chosen calls were made.
pub(super) fn of(recording: &Recording, selection: &Selection) -> Result<Range<i64>, Error> {
    let whole = match &selection.range {
        Some(name) => range_named(name, recording)?,
        None => {
            let calls = recording.calls.iter().map(|call| call.time.start);
            let work = recording.activities.iter().map(|activity| activity.time.start);
            calls.chain(work).min().unwrap_or(0)..i64::MAX
        }
    };
    let part = |time: &Range<_>| {
        whole.start + nanos(time.start)..whole.end.min(whole.start + nanos(time.end))
    };
    Ok(selection.time.as_ref().map_or(whole.clone(), part))
}

/// When the thread of the `first` step began to work towards it, as by waiting for its data.
///
/// Python's frames do not count, since the first of them are the profiler's own.
pub(super) fn start(
    recording: &Recording,
    first: &Step,
    selection: &Selection,
    window: &Range<i64>,
) -> i64 {
    let own = recording
        .scopes
        .iter()
        .filter(|scope| scope.thread == first.thread && scope.kind != ScopeKind::Frame);
    let earliest = own.map(|scope| scope.time.start).fold(first.time.start, i64::min);
    let is_cut = selection.range.is_some() || selection.time.is_some();
    if is_cut { earliest.max(window.start).min(first.time.start) } else { earliest }
}

/// A trace of a whole process can be mostly its start and its end, which would hide all else.
///
/// Drops the calls on memory at both ends if so, and gives the time that goes with them.
pub(super) fn drop_set_up(steps: &mut Vec<Step>, start: i64, span: &Range<i64>) -> Option<Time> {
    let first = steps.iter().position(Step::issues_work)?;
    let last = steps.iter().rposition(|step| !step.manages_memory())?;
    let before = if first > 0 { steps[first].time.start - start } else { 0 };
    let after = (steps.last()?.time.end - steps[last].time.end.max(span.end)).max(0);
    if before + after <= LEAST_SET_UP.max(span.end - span.start) {
        return None;
    }
    steps.truncate(last + 1);
    steps.drain(..first);
    Some(duration(before + after))
}

fn range_named(wanted: &str, recording: &Recording) -> Result<Range<i64>, Error> {
    let named = |kind: ScopeKind| {
        let scopes = recording.scopes.iter().filter(move |scope| scope.kind == kind);
        scopes.map(|scope| (&*recording.names[scope.name], &scope.time))
    };
    // JAX's annotations cannot be told from its operators.
    let found = named(ScopeKind::Range)
        .chain(named(ScopeKind::Operator))
        .filter(|(name, _)| name.trim().eq_ignore_ascii_case(wanted.trim()))
        .min_by_key(|(_, time)| time.start);
    found.map(|(_, time)| time.clone()).ok_or_else(|| {
        let all: BTreeSet<&str> = named(ScopeKind::Range).map(|(name, _)| name).collect();
        let others: BTreeSet<&str> = all.into_iter().take(RANGE_NAMES_SHOWN).collect();
        Error::NothingToModel(format!(
            "the trace has no range or step `{wanted}`; among those that it has: {others:?}"
        ))
    })
}
