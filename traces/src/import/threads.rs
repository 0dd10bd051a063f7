//! Writes each host thread's list of operations.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lanecast_model::{Op, Profile, Schedule, Stream, SyncTarget};

use super::{device_ops::Streams, duration, host_time::HostClock, steps::Step};
use crate::recording::{CallKind, Recording, TracedStream};

/// Shorter host time is saved up for the next gap, which keeps schedules short.
const LEAST_HOST_NANOS: i64 = 500;
/// A host that is quicker than the profile's makes up at most this much in later gaps.
const MOST_CREDIT_NANOS: i64 = 20_000;

struct ThreadOps {
    ops: Vec<Op>,
    /// The trace's time up to which `ops` and `unwritten` account for it.
    reached: i64,
    /// Host time that is not in `ops` yet.
    unwritten: i64,
    /// The steps that it has made.
    steps: usize,
    /// By other thread: how many steps that one is known to have made.
    knows: HashMap<usize, usize>,
}

impl ThreadOps {
    fn push(&mut self, ops: impl IntoIterator<Item = Op>) {
        if self.unwritten >= LEAST_HOST_NANOS {
            self.ops.push(Op::Host(duration(std::mem::take(&mut self.unwritten))));
        }
        self.unwritten = self.unwritten.max(-MOST_CREDIT_NANOS);
        self.ops.extend(ops);
    }
}

struct Writer<'a> {
    recording: &'a Recording,
    streams: &'a Streams,
    profile: &'a Profile,
    /// The records that something waits for: their steps, and the streams that they mark.
    awaited: BTreeSet<(u32, TracedStream)>,
    threads: Vec<ThreadOps>,
    /// By stream: the thread that last used it, and how many steps that thread had then made.
    users: BTreeMap<TracedStream, (usize, usize)>,
    /// By a record's step, the same.
    recorders: HashMap<u32, (usize, usize)>,
}

pub(super) fn write(
    recording: &Recording,
    steps: &[Step],
    streams: &Streams,
    profile: &Profile,
    warnings: &mut Vec<String>,
) -> Schedule {
    let awaited = steps
        .iter()
        .filter_map(|step| step.event)
        .filter(|&(_, stream)| streams.number(stream).is_some())
        .collect();
    let (threads, users, recorders) = Default::default();
    let mut writer = Writer { recording, streams, profile, awaited, threads, users, recorders };
    let mut clock = HostClock::new(recording, profile);
    let mut numbers = HashMap::new();
    for (index, step) in (0..).zip(steps) {
        let ops = writer.ops_of(index, step);
        if ops.is_empty() {
            continue;
        }
        let number = *numbers.entry(step.thread).or_insert_with(|| {
            writer.threads.push(ThreadOps {
                ops: Vec::new(),
                reached: steps[0].time.end,
                unwritten: 0,
                steps: 0,
                knows: HashMap::new(),
            });
            writer.threads.len() - 1
        });
        writer.keep_order(number, index, step);
        let thread = &mut writer.threads[number];
        let own = clock.within_call(step);
        // The first call pays for waking the profiler, before anything has run.
        if index > 0 {
            thread.unwritten +=
                clock.unstalled(step.thread, thread.reached..step.time.start) + own.before;
        }
        thread.push(ops);
        thread.unwritten += own.after;
        thread.reached = thread.reached.max(step.time.end);
    }
    if clock.removed > 0 {
        warnings.push(format!(
            "{} of stalls by the profiler or by a full queue were taken out of the host's time.",
            duration(clock.removed)
        ));
    }
    let mut lists = writer.threads.into_iter().map(|thread| thread.ops);
    let mut schedule = Schedule::default();
    schedule.ops = lists.next().unwrap_or_default();
    schedule.streams = streams
        .declared
        .values()
        .copied()
        .filter(|stream| *stream != Stream::new(stream.id.0))
        .collect();
    lists.fold(schedule, Schedule::with_thread)
}

impl Writer<'_> {
    /// Nothing for a step that turns out to order nothing.
    fn ops_of(&self, index: u32, step: &Step) -> Vec<Op> {
        let (streams, gpu) = (self.streams, &self.profile.gpu);
        let name = |(record, stream): (u32, TracedStream)| {
            Some(format!("event {record} on {}", streams.number(stream)?))
        };
        let stream = step.stream.and_then(|stream| streams.number(stream));
        let event = step.event.and_then(name);
        let work = step.activities(self.recording);
        let op = match step.kind {
            CallKind::Launch | CallKind::BlockingCopy => {
                let mut ops: Vec<Op> = work
                    .iter()
                    .filter_map(|work| Some(streams.op(work, streams.number(work.stream)?, gpu)))
                    .collect();
                if let (CallKind::BlockingCopy, Some(Op::Copy(copy))) = (step.kind, ops.last_mut())
                {
                    copy.blocking = copy.direction != lanecast_model::Direction::DeviceToDevice;
                }
                return ops;
            }
            CallKind::Record => {
                return self
                    .marked_by(index)
                    .filter_map(|own| Some(Op::record(streams.number(own)?, name((index, own))?)))
                    .collect();
            }
            CallKind::GraphLaunch => stream.map(|stream| streams.graph(work, stream, gpu)),
            CallKind::Wait => stream.zip(event).map(|(stream, event)| Op::wait(stream, event)),
            CallKind::SyncStream => stream.map(Op::sync_stream),
            CallKind::SyncEvent => event.map(|event| Op::Sync(SyncTarget::Event(event))),
            CallKind::SyncDevice => Some(Op::Sync(match step.stream {
                Some(used) if streams.devices() > 1 => {
                    SyncTarget::Device(streams.device(used.device))
                }
                _ => SyncTarget::All,
            })),
        };
        op.into_iter().collect()
    }

    fn marked_by(&self, record: u32) -> impl Iterator<Item = TracedStream> {
        let first = TracedStream { process: 0, device: 0, id: 0 };
        self.awaited.range((record, first)..(record + 1, first)).map(|&(_, stream)| stream)
    }

    /// Threads that take turns on a stream or pass an event did so by some means that a trace does
    /// not show. A signal from the one to the other keeps their order.
    fn keep_order(&mut self, number: usize, index: u32, step: &Step) {
        let touched: Vec<TracedStream> = match step.kind {
            CallKind::SyncDevice => self
                .users
                .keys()
                .copied()
                .filter(|stream| stream.process == step.correlation.0)
                .collect(),
            CallKind::Record => self.marked_by(index).collect(),
            CallKind::Launch
            | CallKind::BlockingCopy
            | CallKind::GraphLaunch
            | CallKind::Wait
            | CallKind::SyncStream
            | CallKind::SyncEvent => step.stream.into_iter().collect(),
        };
        self.threads[number].steps += 1;
        let now = (number, self.threads[number].steps);
        let recorder = step.event.and_then(|(record, _)| self.recorders.get(&record).copied());
        if step.kind == CallKind::Record {
            self.recorders.insert(index, now);
        }
        let users: Vec<_> =
            touched.into_iter().filter_map(|stream| self.users.insert(stream, now)).collect();
        for (other, steps) in
            users.into_iter().chain(recorder).filter(|&(other, _)| other != number)
        {
            let [this, other_thread] =
                self.threads.get_disjoint_mut([number, other]).expect("the threads differ");
            if this.knows.get(&other).is_none_or(|&known| known < steps) {
                this.knows.insert(other, other_thread.steps);
                let name = format!("thread {other} to {number}");
                other_thread.push([Op::Signal(name.clone())]);
                this.push([Op::Await(name)]);
                this.reached = this.reached.max(other_thread.reached.min(step.time.start));
            }
        }
    }
}
