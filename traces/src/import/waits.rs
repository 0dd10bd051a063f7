//! Finds what each wait and synchronisation was for: from the trace, or else from its timing.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{
    clock::{ENGINE_SKEW, LONGEST_HANDOFF},
    steps::{Mark, Step},
};
use crate::recording::{CallKind, Correlation, Recording, TracedStream};

/// How far ahead the work that a wait holds up is looked for, in steps.
const LOOK_AHEAD: usize = 256;

/// A point in a stream that an event may mark.
#[derive(Clone, Copy)]
struct Candidate {
    step: u32,
    /// When the stream's work up to it ended.
    end: i64,
}

#[derive(Default)]
struct StreamMarks {
    end: i64,
    has_unmarked_work: bool,
    /// Those that no wait has been matched with yet, oldest first.
    candidates: VecDeque<Candidate>,
}

/// A stream or the host, which went on after a wait.
struct Waiter {
    process: u32,
    stream: Option<TracedStream>,
    went_on: i64,
    /// What ended after this time was evidently waited for.
    evident_from: i64,
    /// Whether anything less than evident will do.
    takes_guess: bool,
}

struct Resolver<'r> {
    recording: &'r Recording,
    /// Some versions of PyTorch record the waits for events, and not the events.
    has_records: bool,
    streams: BTreeMap<TracedStream, StreamMarks>,
    records: HashMap<Correlation, u32>,
    /// By thread.
    last_used: HashMap<u64, TracedStream>,
    inferred: usize,
}

pub(super) fn resolve(recording: &Recording, steps: &mut [Step], warnings: &mut Vec<String>) {
    let has_records = recording.calls.iter().any(|call| call.kind == CallKind::Record);
    let (streams, records, last_used) = Default::default();
    let mut resolver =
        Resolver { recording, has_records, streams, records, last_used, inferred: 0 };
    for index in 0..steps.len() {
        let (step, later) = steps[index..].split_first_mut().expect("the index is in range");
        resolver.resolve(index as u32, step, later);
    }
    if resolver.inferred > 0 {
        warnings.push(format!(
            "The trace lacks the targets of waits: {} were inferred from the timing. {}",
            resolver.inferred,
            recording
                .holds
                .to_get_targets
                .unwrap_or("The profiler does not say which events these are.")
        ));
    }
}

impl Resolver<'_> {
    fn resolve(&mut self, index: u32, step: &mut Step, later: &[Step]) {
        let noted = self.recording.syncs.get(&step.correlation).copied().unwrap_or_default();
        // A record from before the chosen part has no work of the schedule before it.
        let noted_event = noted.event.map(|(call, stream)| {
            self.records.get(&call).map(|&record| Mark { step: record, stream })
        });
        let last_used = self.last_used.get(&step.thread).copied();
        match step.kind {
            _ if step.issues_work() => self.work(index, step),
            CallKind::Record => {
                self.records.insert(step.correlation, index);
                self.mark_new_work(index, step.process());
            }
            CallKind::Wait => {
                let is_held = |next: &&Step| match noted.stream {
                    Some(stream) => next.issues_work() && next.stream == Some(stream),
                    None => next.issues_work() && next.thread == step.thread,
                };
                let held = later.iter().take(LOOK_AHEAD).find(is_held);
                step.stream = noted.stream.or(held.and_then(|held| held.stream));
                step.event = noted_event
                    .unwrap_or_else(|| self.infer(Waiter::stream(held?, self.recording)));
            }
            CallKind::SyncEvent => {
                step.event = noted_event.unwrap_or_else(|| self.infer(Waiter::host(step)))
            }
            CallKind::SyncStream => {
                step.stream = noted.stream.or_else(|| self.awaited_stream(step, last_used))
            }
            CallKind::SyncDevice => {
                step.device = noted.device.or(last_used.map(|stream| stream.device));
                step.stream = last_used.filter(|stream| Some(stream.device) == step.device);
            }
            // No trace names the stream of these.
            CallKind::GraphLaunch | CallKind::Callback | CallKind::Manage(_) => {
                step.stream = last_used
            }
            CallKind::Launch
            | CallKind::BlockingCopy
            | CallKind::QueryStream
            | CallKind::QueryEvent
            | CallKind::Other => {}
        }
    }

    fn work(&mut self, index: u32, step: &Step) {
        let Some(id) = step.stream else { return };
        let stream = self.streams.entry(id).or_default();
        let ends = step.activities(self.recording).iter().map(|work| work.time.end);
        stream.end = ends.max().unwrap_or(stream.end);
        stream.has_unmarked_work = true;
        self.last_used.insert(step.thread, id);
        if !self.has_records {
            stream.candidates.push_back(Candidate { step: index, end: stream.end });
        }
    }

    /// The trace does not say which stream a record marks, so it may be any with new work.
    fn mark_new_work(&mut self, step: u32, process: u32) {
        for (_, stream) in self.streams.iter_mut().filter(|(id, _)| id.process == process) {
            if std::mem::take(&mut stream.has_unmarked_work) {
                stream.candidates.push_back(Candidate { step, end: stream.end });
            }
        }
    }

    /// The mark that was reached just before the waiter went on.
    ///
    /// Failing that, it is the oldest that was reached, as programs consume events in the order in
    /// which they record them. Without records, it is the end of a stream that had drained.
    fn infer(&mut self, waiter: Waiter) -> Option<Mark> {
        let others = self
            .streams
            .iter()
            .filter(|(id, _)| id.process == waiter.process && Some(**id) != waiter.stream);
        let choices = others.filter_map(|(&stream, StreamMarks { candidates, .. })| {
            let reached =
                candidates.partition_point(|mark| mark.end <= waiter.went_on + ENGINE_SKEW);
            let last = reached.checked_sub(1)?;
            let is_evident = candidates[last].end > waiter.evident_from;
            let position = match (is_evident, self.has_records) {
                (true, _) => last,
                _ if !waiter.takes_guess => return None,
                (false, true) => 0,
                (false, false) => (reached == candidates.len()).then_some(last)?,
            };
            Some((is_evident, Mark { step: candidates[position].step, stream }, position))
        });
        let (_, mark, position) = choices.max()?;
        self.inferred += 1;
        self.streams.get_mut(&mark.stream)?.candidates.drain(..=position);
        Some(mark)
    }

    /// The stream that went idle last while the call lasted, or else the one that its thread used.
    fn awaited_stream(
        &mut self,
        step: &Step,
        last_used: Option<TracedStream>,
    ) -> Option<TracedStream> {
        let of_process = self.streams.iter().filter(|(id, _)| id.process == step.process());
        let ended_meanwhile = of_process.filter(|(_, stream)| {
            (step.time.start..=step.time.end + ENGINE_SKEW).contains(&stream.end)
        });
        let latest = ended_meanwhile.max_by_key(|(_, stream)| stream.end).map(|(id, _)| *id);
        let found = if step.polls { latest } else { latest.or(last_used) };
        self.inferred += usize::from(found.is_some());
        found
    }
}

impl Waiter {
    /// The stream of the work that a wait `held` up.
    fn stream(held: &Step, recording: &Recording) -> Self {
        let went_on = held.activities(recording)[0].time.start;
        let (process, stream) = (held.process(), held.stream);
        Self {
            process,
            stream,
            went_on,
            evident_from: went_on - LONGEST_HANDOFF,
            takes_guess: true,
        }
    }

    fn host(sync: &Step) -> Self {
        let (process, went_on) = (sync.process(), sync.time.end);
        let evident_from = sync.time.start.min(went_on - LONGEST_HANDOFF);
        Self { process, stream: None, went_on, evident_from, takes_guess: !sync.polls }
    }
}
