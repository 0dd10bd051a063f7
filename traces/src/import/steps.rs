//! Matches calls with what they caused on the GPU, and keeps the part that was asked for.

mod lost;
mod polls;
mod step;
mod uncalled;
mod window;

use std::{collections::BTreeSet, ops::Range};

pub(super) use self::{
    lost::Lost,
    step::{Mark, Step},
    window::Window,
};
use super::{clock::LONGEST_HANDOFF, selection::Selection};
use crate::recording::{Activity, ApiCall, CallKind, Recording};

/// A synchronisation that finds the GPU idle returns within this many nanoseconds.
const LONGEST_IDLE_SYNC: i64 = 100_000;

/// The part of a trace that was asked for.
pub(super) struct Part {
    /// In order of time.
    pub(super) steps: Vec<Step>,
    /// When the program began to work towards the first step.
    pub(super) start: i64,
    /// The thread of a chosen range, and when it left that.
    pub(super) end: Option<(u64, i64)>,
    /// How many whole steps of the profiler it is, if those were chosen.
    pub(super) whole_steps: Option<u64>,
    /// Whether the trace has no work before it.
    pub(super) is_first: bool,
    pub(super) lost: Lost,

    /// Until then the GPU was busy with work from before the part, whether recorded or not.
    backlog_end: i64,
}

impl Part {
    /// Whether `step`, which issued `work`, went on no later than the work from before the part ended.
    pub(super) fn follows_backlog(&self, step: &Step, work: &[Activity]) -> bool {
        let went_on = match work.first() {
            Some(first) => first.time.start,
            None if step.is_sync() => step.time.end,
            None => return false,
        };
        went_on < self.backlog_end + LONGEST_HANDOFF
    }
}

/// The recording keeps only the activities of the chosen part. None if that has none.
pub(super) fn select(
    recording: &mut Recording,
    selection: &Selection,
    window: &Window,
    warnings: &mut Vec<String>,
) -> Option<Part> {
    // A runtime call and the driver call inside it share their number. The outer one counts.
    recording.calls.dedup_by(|inner, outer| {
        inner.correlation == outer.correlation && inner.correlation.1 != 0
    });
    let lost = lost::restore(recording, &window.time);
    warnings.extend(lost.warnings());
    let mut has_work = vec![false; recording.calls.len()];
    for index in recording.activities.iter().filter_map(|work| recording.call_of(work)) {
        has_work[index] = true;
    }
    let is_chosen =
        |work: &&Activity| selection.device.is_none_or(|device| device == work.stream.device);
    let earlier = recording
        .activities
        .iter()
        .filter(is_chosen)
        .filter(|work| issued(work, recording, window) < window.time.start);
    let earlier_end = earlier.map(|work| work.time.end).max();
    keep_activities(recording, selection, window, warnings);
    if recording.activities.is_empty() {
        return None;
    }

    let mut steps = issuing(recording, warnings);
    steps.extend(without_work(recording, has_work, &steps, &window.time));
    steps.sort_by_key(|step| step.time.start);
    let mut steps = polls::merge(steps, recording);
    // Until then the program was waiting for work that is no part of it. What a rank did before a wait that
    // did not block it may be why it is late.
    let has_waited =
        |step: &Step| !window.is_of_job || step.time.end - step.time.start > LONGEST_IDLE_SYNC;
    let idle_from = steps
        .iter()
        .take_while(|step| !step.issues_work() && !step.manages_memory())
        .filter(|step| step.is_sync() && has_waited(step))
        .map(|step| step.time.end)
        .last();
    trim(&mut steps);

    let span = recording.span();
    let mut start = window::start(recording, &steps[0], window);
    start = idle_from.map_or(start, |idle| idle.clamp(start, steps[0].time.start));
    if !window.is_cut
        && let Some(set_up) = window::drop_set_up(&mut steps, start, &span)
    {
        warnings.push(format!(
            "The program spends {set_up} setting up before its first work on the GPU and cleaning up after its last. That is left out; `--time-range 0..` keeps it."
        ));
        start = steps[0].time.start;
    }
    let backlog_end = earlier_end.unwrap_or(span.start).max(span.start);
    let end = window.thread.map(|thread| (thread, window.time.end));
    Some(Part {
        steps,
        start,
        end,
        whole_steps: window.steps,
        is_first: earlier_end.is_none(),
        lost,
        backlog_end,
    })
}

/// Calls are numbered in the order in which they are made, so a missing one was made before the next.
fn issued(work: &Activity, recording: &Recording, window: &Window) -> i64 {
    if let Some(index) = recording.call_of(work) {
        return recording.calls[index].time.start;
    }
    let (earlier, later) = recording
        .calls
        .split_at(recording.calls.partition_point(|call| call.correlation < work.key()));
    let is_numbered = |call: &&ApiCall| {
        call.process() == work.stream.process && call.correlation.1 != 0 && work.correlation != 0
    };
    match (earlier.last().filter(is_numbered), later.first().filter(is_numbered)) {
        (None, Some(_)) if window.thread.is_some() => i64::MIN,
        (_, Some(next)) => next.time.start.min(work.time.start),
        (_, None) => work.time.start,
    }
}

fn keep_activities(
    recording: &mut Recording,
    selection: &Selection,
    window: &Window,
    warnings: &mut Vec<String>,
) {
    let mut activities = std::mem::take(&mut recording.activities);
    let all = activities.len();
    activities.retain(|work| {
        selection.device.is_none_or(|device| device == work.stream.device)
            && window.time.contains(&issued(work, recording, window))
    });
    if activities.len() < all {
        warnings
            .push(format!("{} operations lie outside the chosen part.", all - activities.len()));
    }
    recording.activities = activities;
}

/// A step for each call that issued work, and for the work whose call is missing.
fn issuing(recording: &Recording, warnings: &mut Vec<String>) -> Vec<Step> {
    let (mut steps, mut uncalled, mut next) = (Vec::new(), Vec::new(), 0);
    for group in recording.activities.chunk_by(|a, b| a.key() == b.key() && a.correlation != 0) {
        let (first, activities) = (&group[0], next..next + group.len() as u32);
        next = activities.end;
        let issuing = |step: Step| Step { activities, stream: Some(first.stream), ..step };
        match recording.call_of(first).map(|index| &recording.calls[index]) {
            Some(call) if call.kind == CallKind::Other => {
                steps.push(issuing(Step { kind: CallKind::Launch, ..Step::of(call) }))
            }
            Some(call) => steps.push(issuing(Step::of(call))),
            None => {
                let kind = if group.len() > 1 { CallKind::GraphLaunch } else { CallKind::Launch };
                let start = first.time.start;
                uncalled.push(issuing(Step::new(kind, start..start, first.key())));
            }
        }
    }
    uncalled::adopt(uncalled, &mut steps, recording, warnings);
    steps
}

/// A step for each other call that may order the `issuing` ones or hold them up.
fn without_work(
    recording: &Recording,
    has_work: Vec<bool>,
    issuing: &[Step],
    window: &Range<i64>,
) -> Vec<Step> {
    let threads: BTreeSet<u64> = issuing.iter().map(|step| step.thread).collect();
    let processes: BTreeSet<u32> = issuing.iter().map(Step::process).collect();
    let can_matter = |call: &ApiCall| match call.kind {
        CallKind::Launch | CallKind::BlockingCopy | CallKind::Other => false,
        CallKind::Record | CallKind::Wait => true,
        // A thread that only watches, as NCCL's watchdog does, holds no work up.
        CallKind::GraphLaunch
        | CallKind::Callback
        | CallKind::SyncStream
        | CallKind::SyncEvent
        | CallKind::SyncDevice
        | CallKind::QueryStream
        | CallKind::QueryEvent
        | CallKind::Manage(_) => threads.contains(&call.thread),
    };
    let others = recording.calls.iter().zip(has_work).filter(|&(call, has_work)| {
        !has_work
            && can_matter(call)
            && window.contains(&call.time.start)
            && processes.contains(&call.correlation.0)
    });
    others.map(|(call, _)| Step::of(call)).collect()
}

/// Before the first work nothing can be waited for. After the last, the program ends when it has
/// waited for the GPU: the profiler itself does that once more.
fn trim(steps: &mut Vec<Step>) {
    let last_work = steps.iter().rposition(Step::issues_work).unwrap_or(0);
    let drained = (last_work..steps.len()).find(|&index| steps[index].kind == CallKind::SyncDevice);
    let last_freed = steps.iter().rposition(Step::manages_memory);
    steps.truncate(drained.unwrap_or(steps.len()).max(last_freed.unwrap_or(0)) + 1);

    let mut has_begun = false;
    steps.retain(|step| {
        has_begun |= step.issues_work();
        has_begun || step.manages_memory()
    });
}
