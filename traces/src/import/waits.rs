//! Finds what each wait and synchronisation was for: from the trace, or else from its timing.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::steps::Step;
use crate::recording::{CallKind, Correlation, Recording, TracedStream};

/// Work that starts within this many nanoseconds of another's end was evidently waiting for it.
pub(super) const TIGHT: i64 = 12_000;
/// The clocks of different engines agree to about this.
const SKEW: i64 = 1_000;
/// How far ahead the work that a wait holds up is looked for, in steps.
const LOOK_AHEAD: usize = 256;

/// A point in a stream that an event may mark.
#[derive(Clone, Copy)]
struct Mark {
    /// The record's step.
    step: u32,
    /// When the stream's work up to it ended.
    end: i64,
}

#[derive(Default)]
struct StreamMarks {
    end: i64,
    has_unmarked_work: bool,
    /// The marks that no wait has been matched with yet, oldest first.
    marks: VecDeque<Mark>,
}

#[derive(Default)]
struct Resolver {
    streams: BTreeMap<TracedStream, StreamMarks>,
    records: HashMap<Correlation, u32>,
    /// By thread.
    last_used: HashMap<u64, TracedStream>,
    inferred: usize,
    unmatched: usize,
}

pub(super) fn resolve(recording: &Recording, steps: &mut [Step], warnings: &mut Vec<String>) {
    let mut resolver = Resolver::default();
    for index in 0..steps.len() {
        let (step, later) = steps[index..].split_first_mut().expect("the index is in range");
        let noted = recording.syncs.get(&step.correlation).copied().unwrap_or_default();
        // A record from before the chosen part has no work of the schedule before it.
        let noted_event = noted
            .event
            .map(|(call, stream)| resolver.records.get(&call).map(|&record| (record, stream)));
        match step.kind {
            CallKind::Launch | CallKind::BlockingCopy | CallKind::GraphLaunch => {
                resolver.work(step, recording)
            }
            CallKind::Record => resolver.record(step, index as u32),
            CallKind::Wait => {
                let is_held = |next: &&Step| {
                    next.issues_work()
                        && noted.stream.map_or(next.thread == step.thread, |stream| {
                            next.stream == Some(stream)
                        })
                };
                let held = later
                    .iter()
                    .take(LOOK_AHEAD)
                    .find(is_held)
                    .map(|next| &next.activities(recording)[0]);
                step.stream = noted.stream.or(held.map(|work| work.stream));
                step.event = noted_event.unwrap_or_else(|| {
                    resolver.infer(
                        held.map(|work| (work.stream.process, Some(work.stream), work.time.start)),
                    )
                });
            }
            CallKind::SyncEvent => {
                step.event = noted_event.unwrap_or_else(|| {
                    resolver.infer(Some((step.correlation.0, None, step.time.end)))
                });
            }
            CallKind::SyncStream => {
                step.stream = noted.stream.or_else(|| resolver.awaited_stream(step))
            }
            CallKind::SyncDevice => step.stream = resolver.last_used.get(&step.thread).copied(),
        }
    }
    let Resolver { inferred, unmatched, .. } = resolver;
    if inferred + unmatched > 0 {
        warnings.push(format!(
            "The trace lacks the target of {} waits: {inferred} were inferred from the timing, and {unmatched} held nothing up and were left out. Next time, {}.",
            inferred + unmatched,
            recording.how_to_record_syncs
        ));
    }
}

impl Resolver {
    fn work(&mut self, step: &Step, recording: &Recording) {
        let Some(id) = step.stream else { return };
        let stream = self.streams.entry(id).or_default();
        stream.end =
            step.activities(recording).iter().map(|work| work.time.end).max().unwrap_or(stream.end);
        stream.has_unmarked_work = true;
        self.last_used.insert(step.thread, id);
    }

    /// The trace does not say which stream a record marks, so it may be any with new work.
    fn record(&mut self, step: &Step, index: u32) {
        self.records.insert(step.correlation, index);
        for (_, stream) in
            self.streams.iter_mut().filter(|(id, _)| id.process == step.correlation.0)
        {
            if std::mem::take(&mut stream.has_unmarked_work) {
                stream.marks.push_back(Mark { step: index, end: stream.end });
            }
        }
    }

    /// The mark that a stream, or the host, of a process was waiting for if it went on at a time.
    ///
    /// It is one that was reached just then. Failing that, it is the oldest that was reached, as
    /// programs consume events in the order in which they record them.
    fn infer(
        &mut self,
        waiter: Option<(u32, Option<TracedStream>, i64)>,
    ) -> Option<(u32, TracedStream)> {
        let found = waiter.and_then(|(process, own, went_on)| {
            let others =
                self.streams.iter().filter(|(id, _)| id.process == process && Some(**id) != own);
            let choices = others.filter_map(|(&id, stream)| {
                let last = stream
                    .marks
                    .partition_point(|mark| mark.end <= went_on + SKEW)
                    .checked_sub(1)?;
                let is_tight = went_on - stream.marks[last].end < TIGHT;
                let position = if is_tight { last } else { 0 };
                Some((is_tight, stream.marks[position].step, id, position))
            });
            choices.max()
        });
        let Some((_, record, id, position)) = found else {
            self.unmatched += 1;
            return None;
        };
        self.inferred += 1;
        self.streams.get_mut(&id)?.marks.drain(..=position);
        Some((record, id))
    }

    /// The stream that went idle last while the call lasted, or else the one that its thread used.
    fn awaited_stream(&mut self, step: &Step) -> Option<TracedStream> {
        self.inferred += 1;
        let of_process = self.streams.iter().filter(|(id, _)| id.process == step.correlation.0);
        let ended_meanwhile = of_process
            .filter(|(_, stream)| (step.time.start..=step.time.end + SKEW).contains(&stream.end));
        let latest = ended_meanwhile.max_by_key(|(_, stream)| stream.end).map(|(id, _)| *id);
        let is_idle = |id: &TracedStream| self.streams[id].end <= step.time.end + SKEW;
        latest.or_else(|| self.last_used.get(&step.thread).copied().filter(is_idle))
    }
}
