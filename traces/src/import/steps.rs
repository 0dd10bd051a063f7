//! Matches calls with what they caused on the GPU, and keeps the part that was asked for.

use std::{collections::BTreeSet, ops::Range};

use super::{Selection, nanos};
use crate::{
    Error,
    recording::{Activity, CallKind, Correlation, Recording, TracedStream},
};

/// One call that the schedule will hold.
pub(super) struct Step {
    pub(super) time: Range<i64>,
    pub(super) thread: u64,
    pub(super) correlation: Correlation,
    pub(super) kind: CallKind,
    /// Indices into the recording's activities.
    pub(super) activities: Range<u32>,
    /// The stream that it issues to, holds up or waits for, once that is known.
    pub(super) stream: Option<TracedStream>,
    /// The record that it waits for: the index of that step, and the stream that was marked.
    pub(super) event: Option<(u32, TracedStream)>,
}

impl Step {
    pub(super) fn activities<'r>(&self, recording: &'r Recording) -> &'r [Activity] {
        &recording.activities[self.activities.start as usize..self.activities.end as usize]
    }

    pub(super) fn issues_work(&self) -> bool {
        !self.activities.is_empty()
    }
}

/// The chosen steps in order of time. The recording keeps only their activities.
pub(super) fn select(
    recording: &mut Recording,
    selection: &Selection,
    warnings: &mut Vec<String>,
) -> Result<Vec<Step>, Error> {
    let devices: BTreeSet<u32> =
        recording.activities.iter().map(|activity| activity.stream.device).collect();
    if let Some(device) = selection.device.filter(|device| !devices.contains(device)) {
        return Err(Error::NothingToModel(format!(
            "the trace has no activity on device {device}, only on {devices:?}"
        )));
    }
    let window = window(recording, selection)?;
    let mut calls = std::mem::take(&mut recording.calls);
    // A runtime call and the driver call inside it share their number. The outer one counts.
    calls.sort_unstable_by_key(|call| (call.correlation, call.time.start));
    calls.dedup_by(|inner, outer| {
        inner.correlation == outer.correlation && inner.correlation.1 != 0
    });
    let call_of = |activity: &Activity| {
        let index = calls.binary_search_by_key(&key(activity), |call| call.correlation).ok()?;
        Some(&calls[index]).filter(|call| is_issuing(call.kind) && activity.correlation != 0)
    };
    let all = recording.activities.len();
    recording.activities.retain(|activity| {
        let issued = call_of(activity).map_or(activity.time.start, |call| call.time.start);
        selection.device.is_none_or(|device| device == activity.stream.device)
            && window.contains(&issued)
    });
    match (recording.activities.len(), all) {
        (0, _) => {
            return Err(Error::NothingToModel(format!(
                "the chosen part has no GPU activity; the whole trace has {all} operations"
            )));
        }
        (kept, all) if kept < all => {
            warnings.push(format!("{} operations lie outside the chosen part.", all - kept))
        }
        _ => {}
    }
    recording.activities.sort_unstable_by_key(|activity| (key(activity), activity.time.start));

    let (mut steps, mut uncalled, mut next) = (Vec::with_capacity(calls.len()), Vec::new(), 0);
    for group in recording.activities.chunk_by(|a, b| key(a) == key(b) && call_of(a).is_some()) {
        let activities = next..next + group.len() as u32;
        let stream = Some(group[0].stream);
        next = activities.end;
        let start = group[0].time.start;
        let mut step = Step {
            time: start..start,
            thread: 0,
            correlation: key(&group[0]),
            kind: CallKind::Launch,
            activities,
            stream,
            event: None,
        };
        match call_of(&group[0]) {
            Some(call) => {
                (step.time, step.thread, step.kind) = (call.time.clone(), call.thread, call.kind);
                steps.push(step);
            }
            None => uncalled.push(step),
        }
    }
    adopt(uncalled, &mut steps, warnings);
    let processes: BTreeSet<u32> = steps.iter().map(|step| step.correlation.0).collect();
    let ordering = calls.into_iter().filter(|call| {
        !is_issuing(call.kind)
            && window.contains(&call.time.start)
            && processes.contains(&call.correlation.0)
    });
    steps.extend(ordering.map(|call| Step {
        time: call.time,
        thread: call.thread,
        correlation: call.correlation,
        kind: call.kind,
        activities: 0..0,
        stream: None,
        event: None,
    }));
    steps.sort_by_key(|step| step.time.start);

    // Before the first work nothing can be waited for, and after the last the run ends anyway.
    steps.truncate(steps.iter().rposition(Step::issues_work).map_or(0, |last| last + 1));
    steps.drain(..steps.iter().position(Step::issues_work).unwrap_or(0));
    Ok(steps)
}

fn key(activity: &Activity) -> Correlation {
    (activity.stream.process, activity.correlation)
}

fn is_issuing(kind: CallKind) -> bool {
    matches!(kind, CallKind::Launch | CallKind::BlockingCopy | CallKind::GraphLaunch)
}

/// Gives work whose call was not recorded to the thread that next issues to its stream, in time to
/// keep the stream's order.
fn adopt(mut uncalled: Vec<Step>, steps: &mut Vec<Step>, warnings: &mut Vec<String>) {
    if uncalled.is_empty() {
        return;
    }
    warnings.push(format!(
        "The calls behind {} operations are not in the trace, probably as they were made before it began; they are issued in the order in which they ran.",
        uncalled.len()
    ));
    steps.sort_by_key(|step| (step.stream, step.correlation));
    uncalled.sort_by_key(|step| step.time.start);
    for step in &mut uncalled {
        let later = steps.partition_point(|other| {
            (other.stream, other.correlation) < (step.stream, step.correlation)
        });
        let neighbours = [steps.get(later), steps.get(later.wrapping_sub(1))];
        step.thread = neighbours
            .into_iter()
            .flatten()
            .find(|other| other.stream == step.stream)
            .map_or(0, |other| other.thread);
        if let Some(next) = neighbours[0]
            .filter(|next| next.stream == step.stream && next.time.start < step.time.start)
        {
            step.time = next.time.start..next.time.start;
        }
    }
    steps.splice(..0, uncalled);
}

fn window(recording: &Recording, selection: &Selection) -> Result<Range<i64>, Error> {
    let whole = match (&selection.range, &recording.range) {
        (None, _) => {
            let calls = recording.calls.iter().map(|call| call.time.start);
            calls
                .chain(recording.activities.iter().map(|activity| activity.time.start))
                .min()
                .unwrap_or(0)..i64::MAX
        }
        (Some(_), Some(range)) => range.clone(),
        (Some(name), None) => {
            let others = &recording.range_names;
            return Err(Error::NothingToModel(format!(
                "the trace has no range or step `{name}`; among those that it has: {others:?}"
            )));
        }
    };
    let part = |time: &Range<_>| {
        whole.start + nanos(time.start)..whole.end.min(whole.start + nanos(time.end))
    };
    Ok(selection.time.as_ref().map_or(whole.clone(), part))
}
