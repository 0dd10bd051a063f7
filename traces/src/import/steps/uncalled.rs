//! Finds a thread and a time for work whose call is not in the trace.

use std::collections::HashMap;

use super::step::Step;
use crate::{import::clock::LONGEST_HANDOFF, recording::Recording};

/// Calls are numbered in the order in which they are made, so a missing one lies between two others.
pub(super) fn adopt(
    mut uncalled: Vec<Step>,
    steps: &mut Vec<Step>,
    recording: &Recording,
    warnings: &mut Vec<String>,
) {
    if uncalled.is_empty() {
        return;
    }
    let operations: usize = uncalled.iter().map(|step| step.activities.len()).sum();
    warnings.push(format!(
        "The calls behind {operations} operations are not in the trace, probably as they were made before it began; they are issued in the order in which they ran."
    ));
    steps.sort_by_key(|step| (step.stream, step.correlation));
    uncalled.sort_by_key(|step| step.time.start);
    // By stream: when the last such work was issued, and when it ended.
    let mut latest = HashMap::new();
    for step in &mut uncalled {
        step.thread = thread_of(step, steps);
        let ran = step.time.start;
        // Work that follows other work closely was already waiting in its stream.
        let queued = latest.get(&step.stream).filter(|&&(_, ended)| ran - ended < LONGEST_HANDOFF);
        let issued =
            between_calls(queued.map_or(ran, |&(issued, _)| issued), step, recording).min(ran);
        let ended = step.activities(recording).iter().map(|work| work.time.end).fold(ran, i64::max);
        latest.insert(step.stream, (issued, ended));
        step.time = issued..issued;
    }
    steps.splice(..0, uncalled);
}

/// The thread that next issues to the same stream, or else that last did, or else any.
fn thread_of(step: &Step, called: &[Step]) -> u64 {
    let later = called.partition_point(|other| {
        (other.stream, other.correlation) < (step.stream, step.correlation)
    });
    let neighbours = [called.get(later), called.get(later.wrapping_sub(1))].into_iter().flatten();
    let of_process = neighbours.filter(|other| other.process() == step.process());
    of_process.min_by_key(|other| other.stream != step.stream).map_or(0, |other| other.thread)
}

/// The time nearest to `guess` that lies between the calls with the neighbouring numbers.
fn between_calls(guess: i64, step: &Step, recording: &Recording) -> i64 {
    if step.correlation.1 == 0 {
        return guess;
    }
    let next = recording.calls.partition_point(|call| call.correlation < step.correlation);
    let call = |index: usize| {
        let call = recording.calls.get(index)?;
        (call.correlation.0 == step.process() && call.correlation.1 != 0).then_some(&call.time)
    };
    let earliest = call(next.wrapping_sub(1)).map_or(guess, |before| before.end.max(guess));
    call(next).map_or(earliest, |after| after.start.min(earliest))
}
