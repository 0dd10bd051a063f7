//! Says what of a trace is missing from its schedule, or is only guessed there.

use lanecast_model::{DeviceOp, Time};

use super::{
    device_ops::Layout,
    draft::{Draft, Item},
    steps::Step,
    timing::Timing,
};
use crate::recording::{CallKind, PauseKind, Recording, What};

/// A little time is unexplained in any trace.
const NOTABLE_SHARE: f64 = 0.01;

/// One warning for each kind of thing, with how often it came up.
pub(super) fn counted(
    recording: &Recording,
    steps: &[Step],
    timings: &[Option<Timing>],
) -> Vec<String> {
    let guesses = steps
        .iter()
        .zip(timings)
        .filter_map(|(step, timing)| guess(step, timing.is_some(), recording));
    let during = steps[0].time.start..steps[steps.len() - 1].time.end;
    let loads = recording.pauses.iter().filter(|pause| {
        matches!(pause.kind, PauseKind::FirstUse(_)) && during.contains(&pause.time.start)
    });
    let loads = loads.map(
        |_| "signs of code being loaded or compiled, which show that the program was not warmed up",
    );

    let mut counts = recording.unmodelled.clone();
    guesses.chain(loads).for_each(|what| *counts.entry(what).or_default() += 1);
    counts.into_iter().map(|(what, count)| format!("Found {what}: {count}.")).collect()
}

fn guess(step: &Step, is_kept: bool, recording: &Recording) -> Option<&'static str> {
    let work = step.activities(recording);
    Some(match (step.kind, work.first().map(|work| &work.what), Layout::of(step, recording)) {
        (CallKind::GraphLaunch, None, _) => {
            "graph launches without records, whose time is known only where it held other work up"
        }
        (CallKind::Callback, ..) if !is_kept => "callbacks that held nothing up, left as host time",
        (_, Some(What::Copy { .. }), Layout::Strided) => {
            "strided copies, whose rows are guessed from their time"
        }
        (_, Some(What::Copy { pieces: None, .. }), Layout::Batched) => {
            "batched copies without a count, taken as one piece"
        }
        _ => return None,
    })
}

pub(super) fn unexplained(draft: &Draft, span: Time) -> Option<String> {
    let items = draft.threads.iter().flat_map(|thread| &thread.items);
    let ops = items.filter_map(|item| if let Item::Op(op) = item { Some(op) } else { None });
    let with_nodes = ops.flat_map(|op| op.body().iter().chain([op]));
    let held = with_nodes.filter_map(|op| {
        if let DeviceOp::Unexplained(held) = op.work()? { Some(held.time) } else { None }
    });
    let (time, places) = held.fold((Time::ZERO, 0), |(sum, places), time| (sum + time, places + 1));
    (time > span.scaled(NOTABLE_SHARE)).then(|| {
        format!(
            "Streams were held up for {time} in all, in {places} places, by something that the trace does not show. That time is kept as unexplained, and no change shortens it."
        )
    })
}
