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
    names::Meaning,
    recording::{Recording, Scope, ScopeKind},
};

/// A whole step has at least this share of the operations of any other.
const LEAST_OF_A_STEP: f64 = 0.9;
const RANGE_NAMES_SHOWN: usize = 12;
/// Starting CUDA takes a process at least this long.
const LEAST_SET_UP: i64 = 100_000_000;

#[derive(Clone)]
pub(crate) struct Window {
    /// The chosen calls were made in it.
    pub(super) time: Range<i64>,
    /// The thread whose range or steps it is, if it is such a thing.
    pub(super) thread: Option<u64>,
    /// How many whole steps it is, if those were chosen.
    pub(super) steps: Option<u64>,
    /// Whether it may start after the trace does.
    pub(super) is_cut: bool,
    /// Whether it starts late because another rank's trace does.
    pub(crate) lacks_start: bool,
    /// Whether other ranks have windows beside it.
    pub(super) is_of_job: bool,
}

impl Window {
    /// For the recordings of a job, which are on one clock. Unless a range or steps are chosen, each starts no
    /// sooner than its time in `from`.
    pub(crate) fn of_each(
        recordings: &[&Recording],
        selection: &Selection,
        from: &[Option<i64>],
    ) -> Result<Vec<Self>, Error> {
        let mut own =
            Vec::from_iter(recordings.iter().map(|recording| uncut(recording, selection)));
        // A range that only some ranks mark is the same time for the others.
        let Some(stand_in) =
            own.iter().flatten().next().map(|first| Self { thread: None, ..first.clone() })
        else {
            return own.drain(..).collect();
        };
        let mut windows =
            Vec::from_iter(own.into_iter().map(|own| own.unwrap_or_else(|_| stand_in.clone())));
        let origin = windows.iter().map(|window| window.time.start).min().unwrap_or(0);
        for (window, from) in windows.iter_mut().zip(from) {
            window.is_of_job = recordings.len() > 1;
            if let Some(from) = from.filter(|_| !window.is_cut) {
                (window.time.start, window.is_cut, window.lacks_start) = (from, true, true);
            }
            if let Some(part) = &selection.time {
                let Range { start, end } = window.time;
                window.time =
                    start.max(origin + nanos(part.start))..end.min(origin + nanos(part.end));
                window.is_cut = true;
            }
        }
        Ok(windows)
    }
}

/// Before any time is chosen of it.
fn uncut(recording: &Recording, selection: &Selection) -> Result<Window, Error> {
    let spanning = |first: &Scope, last: &Scope, steps| Window {
        time: first.time.start..last.time.end,
        thread: Some(first.thread),
        steps,
        is_cut: true,
        lacks_start: false,
        is_of_job: false,
    };
    let takes_steps = selection.whole_steps && selection.time.is_none();
    let steps = if takes_steps { whole_steps(recording) } else { Vec::new() };
    Ok(match (&selection.range, steps.first().zip(steps.last())) {
        (Some(name), _) => {
            range_named(name, recording).map(|range| spanning(range, range, None))?
        }
        (None, Some((first, last))) => spanning(first, last, Some(steps.len() as u64)),
        (None, None) => {
            let calls = recording.calls.iter().map(|call| call.time.start);
            let work = recording.activities.iter().map(|activity| activity.time.start);
            let time = calls.chain(work).min().unwrap_or(0)..i64::MAX;
            Window {
                time,
                thread: None,
                steps: None,
                is_cut: false,
                lacks_start: false,
                is_of_job: false,
            }
        }
    })
}

/// The profiler's steps, in order. One at either end that lacks much of the others' work is left out.
fn whole_steps(recording: &Recording) -> Vec<&Scope> {
    let is_step = |scope: &&Scope| {
        scope.kind == ScopeKind::Range && recording.names.means(scope.name, Meaning::ProfilerStep)
    };
    let all: Vec<&Scope> = recording.scopes.iter().filter(is_step).collect();
    let of_one_thread = all.chunk_by(|a, b| a.thread == b.thread).next().unwrap_or_default();

    let calls = recording.activities.iter().filter_map(|work| recording.call_of(work));
    let mut issued: Vec<i64> = calls.map(|call| recording.calls[call].time.start).collect();
    issued.sort_unstable();
    let before = |time: i64| issued.partition_point(|&issued| issued < time);
    let work_of = |step: &Scope| (before(step.time.end) - before(step.time.start)) as f64;

    let first = of_one_thread.iter().position(|step| work_of(step) > 0.0).unwrap_or(0);
    let end = of_one_thread.iter().rposition(|step| work_of(step) > 0.0).map_or(0, |last| last + 1);
    let mut steps = of_one_thread[first..end].to_vec();
    let inner = if steps.len() > 2 { &steps[1..steps.len() - 1] } else { &steps[..] };
    let works = inner.iter().map(|step| work_of(step));
    let usual = works.reduce(if steps.len() > 2 { f64::min } else { f64::max }).unwrap_or(0.0);
    steps.retain(|step| work_of(step) >= LEAST_OF_A_STEP * usual);
    steps
}

/// When the thread of the `first` step began to work towards it, as by waiting for its data.
///
/// Python's frames do not count, since the first of them are the profiler's own.
pub(super) fn start(recording: &Recording, first: &Step, window: &Window) -> i64 {
    let own = recording
        .scopes
        .iter()
        .filter(|scope| scope.thread == first.thread && scope.kind != ScopeKind::Frame);
    let earliest = own.map(|scope| scope.time.start).fold(first.time.start, i64::min);
    if window.is_cut { earliest.max(window.time.start).min(first.time.start) } else { earliest }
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

fn range_named<'r>(wanted: &str, recording: &'r Recording) -> Result<&'r Scope, Error> {
    let named = |kind: ScopeKind| {
        let scopes = recording.scopes.iter().filter(move |scope| scope.kind == kind);
        scopes.map(|scope| (&*recording.names[scope.name], scope))
    };
    // JAX's annotations cannot be told from its operators.
    let found = named(ScopeKind::Range)
        .chain(named(ScopeKind::Operator))
        .filter(|(name, _)| name.trim().eq_ignore_ascii_case(wanted.trim()))
        .min_by_key(|(_, scope)| scope.time.start);
    found.map(|(_, scope)| scope).ok_or_else(|| {
        let all: BTreeSet<&str> = named(ScopeKind::Range).map(|(name, _)| name).collect();
        let others: BTreeSet<&str> = all.into_iter().take(RANGE_NAMES_SHOWN).collect();
        Error::NothingToModel(format!(
            "the trace has no range or step `{wanted}`; among those that it has: {others:?}"
        ))
    })
}
