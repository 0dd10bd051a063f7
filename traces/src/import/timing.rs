//! Holds each step's recorded time against what the simulator will make of it.
//!
//! What is left on the host is its own work. What is left in a stream is put down to another stream's
//! work, to a graph or a callback that the trace does not time, or else is kept as unexplained.
//! No operation is held to its recorded start. A wait for an engine, the SMs or a queue is left to
//! the simulator, unless the replay then misses the trace: it is then kept as unexplained too.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap},
    ops::Range,
};

use lanecast_model::{Location, Op, Returns, Time};

use super::{
    causes::{Cause, Causes, Reading},
    clock::{ENGINE_SKEW, HOST_SKEW, LONGEST_LATENCY, nanos},
    device_ops::DeviceOps,
    idle_call::{IdleCall, IdleCalls},
    pauses::Pauses,
    profile::sets_rate,
    steps::{Mark, Step},
};
use crate::recording::{CallKind, TracedStream};

/// With this many operations unfinished, a slow call was probably blocked by a full queue.
const QUEUE_NEARLY_FULL: usize = 500;
/// A thread can take this long to wake. If it is blocked for longer, it waits for something.
const LONGEST_WAKING: i64 = 100_000;

/// Freeing a null pointer takes no longer than this.
const LONGEST_IDLE_FREE: i64 = 10_000;

/// How a step that the schedule holds fits into the trace's time.
#[derive(Clone)]
pub(super) struct Timing {
    /// The part of the thread's time that the simulator works out.
    pub(super) modelled: Range<i64>,
    /// Another stream's work that its own was evidently waiting for.
    pub(super) follows: Option<Mark>,
    /// The time of a callback, of a call on memory, or of a graph without records. For any other step,
    /// that for which its stream is held first.
    pub(super) extra: i64,
    /// Whether it freed memory while the GPU worked on, as the driver can for virtual memory.
    pub(super) frees_at_once: bool,
}

#[derive(Default)]
struct StreamState {
    /// When its work so far, and what that waits for, had ended.
    ready: i64,
    /// The step that last gave it work.
    last_work: usize,
    /// The first graph launch or callback since then that has no time in the trace.
    untimed: Option<usize>,
}

struct Timer<'a> {
    ops: &'a DeviceOps<'a>,
    steps: &'a [Step],
    pauses: &'a Pauses,
    causes: Causes<'a>,
    idle_calls: IdleCalls<'a>,
    streams: BTreeMap<TracedStream, StreamState>,
    /// The events that something waits for, each with its end once it is recorded.
    events: BTreeMap<Mark, i64>,
    /// By process: its last `cudaStreamWaitEvent`.
    last_wait: HashMap<u32, usize>,
    /// By process: the ends of the work issued so far that had not ended at the last call.
    unfinished: HashMap<u32, BinaryHeap<Reverse<i64>>>,
    timings: Vec<Option<Timing>>,
}

/// By step. One that orders nothing, or that the timing contradicts, has none and is host time.
pub(super) fn of(
    ops: &DeviceOps,
    steps: &[Step],
    pauses: &Pauses,
    reading: Reading,
) -> Vec<Option<Timing>> {
    let awaited = steps.iter().filter_map(|step| step.event);
    let known: BTreeSet<Mark> =
        awaited.filter(|mark| ops.streams.number(mark.stream).is_some()).collect();
    let idle =
        |&stream| (stream, StreamState { ready: steps[0].time.start, ..StreamState::default() });
    let mut timer = Timer {
        ops,
        steps,
        pauses,
        causes: Causes::new(ops, steps, reading),
        idle_calls: IdleCalls::new(ops.profile),
        streams: ops.streams.declared.keys().map(idle).collect(),
        events: known.into_iter().map(|mark| (mark, steps[0].time.start)).collect(),
        last_wait: HashMap::new(),
        unfinished: HashMap::new(),
        timings: Vec::with_capacity(steps.len()),
    };
    for (index, step) in steps.iter().enumerate() {
        let timing = timer.time(index, step);
        timer.timings.push(timing);
        timer.record_events(index as u32);
    }
    timer.timings
}

impl Timing {
    fn of(modelled: Range<i64>) -> Self {
        Self { modelled, follows: None, extra: 0, frees_at_once: false }
    }
}

/// The marks of the events that are recorded at `step`, as a range of keys.
pub(super) fn marks_at(step: u32) -> Range<Mark> {
    let stream = TracedStream { process: 0, device: 0, id: 0 };
    Mark { step, stream }..Mark { step: step + 1, stream }
}

impl Timer<'_> {
    fn time(&mut self, index: usize, step: &Step) -> Option<Timing> {
        let costs = &self.ops.profile.host;
        let costing = |cost: Time| Timing::of(step.time.start..step.time.start + nanos(cost));
        match step.kind {
            _ if step.issues_work() => self.work(index, step),
            CallKind::Record => self
                .events
                .range(marks_at(index as u32))
                .next()
                .map(|_| costing(costs.record_after_work)),
            CallKind::Wait => {
                self.last_wait.insert(step.process(), index);
                let stream = self.streams.get_mut(&step.stream?)?;
                stream.ready = stream.ready.max(*self.events.get(&step.event?)?);
                Some(costing(costs.wait))
            }
            CallKind::SyncEvent => self.sync(step, *self.events.get(&step.event?)?, &[]),
            CallKind::SyncStream => {
                let stream = step.stream.filter(|stream| self.streams.contains_key(stream))?;
                self.sync(step, self.ready(stream), &[stream])
            }
            CallKind::SyncDevice => {
                let streams = self.streams_of(step.process(), step.device);
                self.sync(step, self.all_ready(&streams)?, &streams)
            }
            CallKind::Manage(call) if call.synchronises() => self.release(step, call.location),
            CallKind::Manage(_) => Some(Timing {
                extra: step.time.end - step.time.start,
                ..Timing::of(step.time.clone())
            }),
            CallKind::GraphLaunch | CallKind::Callback => {
                self.streams.get_mut(&step.stream?)?.untimed.get_or_insert(index);
                None
            }
            CallKind::Launch
            | CallKind::BlockingCopy
            | CallKind::QueryStream
            | CallKind::QueryEvent
            | CallKind::Other => None,
        }
    }

    fn work(&mut self, index: usize, step: &Step) -> Option<Timing> {
        let (stream, work) = (step.stream?, step.activities(self.ops.recording));
        let op = self.ops.of(step).into_iter().next()?;
        let (idle, ready) = (self.idle_calls.of(&op), self.ready(stream));
        let (start, end) = (work[0].time.start, work.iter().map(|work| work.time.end).max()?);
        let mut timing = Timing::of(self.modelled_call(step, &op, idle, ready, start..end));

        let due = ready.max(timing.modelled.start + idle.starts);
        // From the moment that it may run until it starts.
        let latency =
            (idle.starts - idle.returns - nanos(self.ops.profile.queues.submit_latency)).max(0);
        let is_timed_by_size = op.work().is_some() && !work[0].is_kernel();
        let overran = work[0].length() - (idle.ends - idle.starts);
        let held_from = ready.max(timing.modelled.start);
        if is_timed_by_size && overran > LONGEST_LATENCY && !sets_rate(step, self.ops.recording) {
            timing.extra = (start - latency).max(held_from) - held_from + overran;
        } else if start - due > LONGEST_LATENCY && !self.time_untimed(stream, start - latency) {
            match self.causes.of(index, due, self.may_have_waited(step, stream)) {
                Cause::Machine => {}
                Cause::Event(mark) => timing.follows = Some(mark),
                Cause::Unknown
                    if idle.returns > idle.starts && self.is_slow_call(step, due..start) =>
                {
                    timing.modelled.start = start - idle.starts
                }
                Cause::Unknown => timing.extra = start - latency - held_from,
            }
        }
        *self.streams.get_mut(&stream)? =
            StreamState { ready: end, last_work: index, untimed: None };
        Some(timing)
    }

    /// Where the simulator's call lies within the recorded one, whose work `ran` then.
    fn modelled_call(
        &mut self,
        step: &Step,
        op: &Op,
        idle: IdleCall,
        ready: i64,
        ran: Range<i64>,
    ) -> Range<i64> {
        let Range { start, end } = step.time;
        let is_queue_full = self.count_unfinished(step) > QUEUE_NEARLY_FULL;
        if step.function.is_none() {
            return start..start + idle.returns;
        }
        if idle.returns > idle.starts {
            return start..(ran.end + idle.returns - idle.ends).clamp(start, end + HOST_SKEW);
        }
        if is_queue_full {
            return start..end;
        }
        // A slow call may send its work off long before it returns.
        let sent = (ran.start - idle.starts).min(end - idle.returns).max(start - HOST_SKEW);
        let drains = op.work().is_some_and(|work| work.returns() == Returns::WhenDrainedAndStaged);
        if drains && ready > start {
            return start..ready.min(sent.max(start)) + idle.returns;
        }
        sent..sent + idle.returns
    }

    /// The operations in flight when `step` was called, with its own.
    fn count_unfinished(&mut self, step: &Step) -> usize {
        let unfinished = self.unfinished.entry(step.process()).or_default();
        while unfinished.peek().is_some_and(|&Reverse(end)| end <= step.time.start) {
            unfinished.pop();
        }
        // A graph takes one place in a queue.
        unfinished
            .extend(step.activities(self.ops.recording).last().map(|work| Reverse(work.time.end)));
        unfinished.len()
    }

    /// A wait for `streams`, or for an event, whose work had `ended` then.
    fn sync(&mut self, step: &Step, ended: i64, streams: &[TracedStream]) -> Option<Timing> {
        let Range { start, end } = step.time;
        if !can_have_waited(step, ended) {
            return None;
        }
        let (woken, cost) = (ended.clamp(start, end), nanos(self.ops.profile.host.sync));
        let mut timing = Timing::of(start..woken + cost);
        // These return when the program next looks, and not when the work ends.
        let is_prompt = !step.polls && self.ops.recording.holds.waits;
        if is_prompt && end - woken > LONGEST_LATENCY {
            if streams.iter().any(|&stream| self.time_untimed(stream, end - cost)) {
                timing.modelled.end = end;
            } else if let Some(stream) =
                step.stream.filter(|_| !self.is_slow_call(step, woken..end))
            {
                timing.extra = end - cost - self.ready(stream).max(start);
                timing.modelled.end = end;
            }
        }
        for stream in streams {
            self.streams.get_mut(stream)?.untimed = None;
        }
        Some(timing)
    }

    /// A call that frees or unpins. With a null pointer it does nothing, and is host time.
    fn release(&mut self, step: &Step, location: Location) -> Option<Timing> {
        let Range { start, end } = step.time;
        let ended = self.all_ready(&self.streams_of(step.process(), None))?;
        if can_have_waited(step, ended) {
            return Some(Timing { extra: end - ended.clamp(start, end), ..Timing::of(start..end) });
        }
        let has_freed = location == Location::Device && end - start > LONGEST_IDLE_FREE;
        has_freed.then_some(Timing {
            extra: end - start,
            frees_at_once: true,
            ..Timing::of(start..end)
        })
    }

    /// Gives the time `until` a stream went on to its graph or callback without a time, if it has one.
    fn time_untimed(&mut self, stream: TracedStream, until: i64) -> bool {
        let ready = self.ready(stream);
        let Some(index) = self.streams.get_mut(&stream).and_then(|state| state.untimed.take())
        else {
            return false;
        };
        let step = &self.steps[index];
        let idle = match step.kind == CallKind::Callback {
            true => self.idle_calls.of(&Op::callback(0, Time::ZERO)),
            false => IdleCall::default(),
        };
        let sent = step.time.end - idle.returns;
        let extra = until - (ready.max(sent) + idle.ends);
        if extra > 0 {
            self.timings[index] = Some(Timing { extra, ..Timing::of(sent..step.time.end) });
        }
        extra > 0
    }

    /// Whether a thread that was blocked for `time` was held by the host, and not by the GPU.
    fn is_slow_call(&self, step: &Step, time: Range<i64>) -> bool {
        let paused: i64 = self
            .pauses
            .within(step.thread, time.clone())
            .map(|(time, _)| time.end - time.start)
            .sum();
        time.end - time.start - paused < LONGEST_WAKING
    }

    /// Whether a wait for an event can have been put into `stream` since its last work.
    fn may_have_waited(&self, step: &Step, stream: TracedStream) -> bool {
        let is_unrecorded = step.function.is_none() || !self.ops.recording.holds.waits;
        is_unrecorded
            || self
                .last_wait
                .get(&step.process())
                .is_some_and(|&wait| wait > self.streams[&stream].last_work)
    }

    fn record_events(&mut self, step: u32) {
        let marks: Vec<Mark> = self.events.range(marks_at(step)).map(|(&mark, _)| mark).collect();
        for mark in marks {
            self.events.insert(mark, self.ready(mark.stream));
            // A time found later could reach beyond this event, and hold up those who wait for it.
            self.streams.entry(mark.stream).and_modify(|state| state.untimed = None);
        }
    }

    fn ready(&self, stream: TracedStream) -> i64 {
        let all = self.ops.streams.tied_to(stream).chain([stream]);
        all.filter_map(|stream| self.streams.get(&stream))
            .map(|state| state.ready)
            .max()
            .unwrap_or_default()
    }

    fn all_ready(&self, streams: &[TracedStream]) -> Option<i64> {
        streams.iter().map(|stream| self.streams[stream].ready).max()
    }

    /// Those of one GPU, or of all.
    fn streams_of(&self, process: u32, device: Option<u32>) -> Vec<TracedStream> {
        let applies = |stream: &&TracedStream| {
            stream.process == process && device.is_none_or(|device| device == stream.device)
        };
        self.streams.keys().filter(applies).copied().collect()
    }
}

/// Whether `step` returned after its work had `ended`. The two clocks can differ by more than a short
/// call takes, so a call that blocked gets the benefit of the doubt.
fn can_have_waited(step: &Step, ended: i64) -> bool {
    let Range { start, end } = step.time;
    if step.polls {
        return (start..=end + ENGINE_SKEW).contains(&ended);
    }
    ended - end <= HOST_SKEW.max(end - start)
}
