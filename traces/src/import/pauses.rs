//! Finds the times at which each thread did not get on with the program.

use std::ops::Range;

use foldhash::HashMap;

use super::steps::Part;
use crate::recording::{CallKind, Pause, PauseKind, Recording};

/// On its way to the first call the profiler takes up to this long, besides the stall that it records.
const START_UP: i64 = 1_000_000;

/// By thread, in order of time and without overlaps.
pub(super) struct Pauses(HashMap<u64, Vec<Pause>>);

impl Pauses {
    /// The `start_up` comes off every thread of every rank, so that they stay in step.
    pub(super) fn of(recording: &Recording, part: &Part, start_up: Option<&Pause>) -> Self {
        let mut by_thread = HashMap::default();
        for step in &part.steps {
            let own = || Vec::from_iter(of_thread(recording, step.thread).chain(start_up).cloned());
            by_thread.entry(step.thread).or_insert_with(own);
        }
        for pauses in by_thread.values_mut() {
            pauses.sort_by_key(|pause| (pause.time.start, -pause.time.end));
            let mut reached = i64::MIN;
            pauses.retain_mut(|Pause { time, .. }| {
                time.start = time.start.max(reached);
                reached = reached.max(time.end);
                !time.is_empty()
            });
        }
        Self(by_thread)
    }

    /// The parts of `time` in which `thread` paused.
    pub(super) fn within(
        &self,
        thread: u64,
        time: Range<i64>,
    ) -> impl Iterator<Item = (Range<i64>, PauseKind)> {
        let all = self.0.get(&thread).map_or(&[][..], Vec::as_slice);
        let later = &all[all.partition_point(|pause| pause.time.end <= time.start)..];
        let cut = later.iter().map(move |pause| {
            (pause.time.start.max(time.start)..pause.time.end.min(time.end), pause.kind)
        });
        cut.take_while(|(time, _)| !time.is_empty())
    }
}

fn of_thread(recording: &Recording, thread: u64) -> impl Iterator<Item = &Pause> {
    recording.pauses.iter().filter(move |pause| pause.thread.is_none_or(|own| own == thread))
}

/// From before the profiler's first stall until the first work is sent off, or loads its code.
pub(super) fn start_up(recording: &Recording, part: &Part) -> Pause {
    let first = &part.steps[0];
    let sent = match (first.kind, first.activities(recording).first()) {
        (CallKind::Manage(_), _) | (_, None) => first.time.start,
        (_, Some(work)) => work.time.start.clamp(first.time.start, first.time.end),
    };
    let (mut start, mut end) = (first.time.start, sent);
    for Pause { time, kind, .. } in
        of_thread(recording, first.thread).filter(|pause| pause.time.start < sent)
    {
        match kind {
            PauseKind::Profiler if time.end > first.time.start - START_UP => {
                start = start.min(time.start)
            }
            PauseKind::FirstUse(_) if time.end > first.time.start => end = end.min(time.start),
            PauseKind::Profiler
            | PauseKind::FirstUse(_)
            | PauseKind::StartUp
            | PauseKind::FullQueue => {}
        }
    }
    Pause { thread: None, time: start - START_UP..end, kind: PauseKind::StartUp }
}
