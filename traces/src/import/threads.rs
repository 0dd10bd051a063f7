//! Writes each host thread's list of operations.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use lanecast_model::{Action, Op, Origin, Schedule, Stream, SyncTarget, Transfer};

use super::{
    calls::Calls,
    clock::nanos,
    device_ops::DeviceOps,
    draft::{Draft, DraftThread, Item},
    host_time::{HostClock, Stretch},
    steps::{Part, Step},
    timing::Timing,
};
use crate::{
    names::Meaning,
    recording::{CallKind, Recording, TracedStream},
};

struct Thread {
    draft: DraftThread,
    /// The trace's time up to which the draft accounts for it.
    reached: i64,
    /// The time up to which the profiler's records are accounted for.
    charged: i64,
    /// The steps that it has made.
    steps: usize,
    /// By other thread: how many steps that one is known to have made.
    knows: HashMap<usize, usize>,
}

/// A thread, and how many steps it had made.
type Moment = (usize, usize);

struct Writer<'a> {
    calls: Calls<'a>,
    threads: Vec<Thread>,
    of_rank: String,
    /// When each stream was last used.
    users: BTreeMap<TracedStream, Moment>,
    /// When the events of each step were recorded.
    recorders: HashMap<u32, Moment>,
}

pub(super) fn write(
    device_ops: &DeviceOps,
    part: &Part,
    timings: &[Option<Timing>],
    mut clock: HostClock,
) -> Draft {
    let (threads, users, recorders) = Default::default();
    let calls = Calls::new(device_ops, &part.steps, timings);
    let mut writer = Writer { calls, threads, of_rank: device_ops.of_rank(), users, recorders };
    let Recording { scopes, names, .. } = device_ops.recording;
    // A compiler tries kernels out, and none of those is the program's.
    let compiling: Vec<_> =
        scopes.iter().filter(|scope| names.means(scope.name, Meaning::Compiling)).collect();
    let mut numbers = HashMap::new();
    for ((index, step), timing) in (0..).zip(&part.steps).zip(timings) {
        let Some(timing) = timing else { continue };
        let mut ops = writer.calls.of(index, step, timing);
        if ops.is_empty() {
            continue;
        }
        // Every run ends with this.
        if index as usize + 1 == part.steps.len()
            && part.end.is_none()
            && ops == [Op::sync(SyncTarget::All)]
        {
            ops.clear();
        }
        let number = *numbers.entry(step.thread).or_insert_with(|| {
            writer.threads.push(Thread::starting_at(part.start));
            writer.threads.len() - 1
        });
        writer.keep_order(number, index, step, timing);

        let thread = &mut writer.threads[number];
        let stretch = Stretch {
            thread: step.thread,
            time: thread.reached..timing.modelled.start,
            records: thread.charged..step.time.end,
            call: (timing.modelled.end - timing.modelled.start)
                .min(nanos(device_ops.profile.host.kernel)),
        };
        thread.draft.items.extend(clock.split(stretch).into_iter().map(Item::Host));
        let sets_up = ops
            .iter()
            .any(|op| op.buffer_call().is_some() || op.copy().is_some_and(Transfer::is_pageable));
        let is_trial = || compiling.iter().any(|scope| scope.time.contains(&step.time.start));
        let origin = match clock.first_use_at(step.thread, step.time.start) {
            Some(first_use) if sets_up || is_trial() => Some(first_use),
            Some(_) | None => {
                step.function.and_then(|_| clock.origin_at(step.thread, step.time.start))
            }
        };
        let work = step.activities(device_ops.recording);
        let follows_backlog = part.follows_backlog(step, work);
        for op in ops {
            let op = with_origin(op, &origin);
            let is_backlog = follows_backlog && op.is_unexplained();
            thread.draft.items.push(if is_backlog { Item::Backlog(op) } else { Item::Op(op) });
        }
        thread.draft.ran.extend(work.iter().map(|work| work.time.clone()));
        thread.reached = timing.modelled.end;
        thread.charged = step.time.end;
    }
    // The host's work after its last call is a part of a range too.
    if let Some((thread, end)) = part.end
        && let Some(&number) = numbers.get(&thread)
    {
        let Thread { draft, reached, charged, .. } = &mut writer.threads[number];
        let stretch = Stretch { thread, time: *reached..end, records: *charged..end, call: 0 };
        draft.items.extend(clock.split(stretch).into_iter().map(Item::Host));
    }

    let mut frame = Schedule::default();
    let declared = device_ops.streams.declared.values().copied();
    frame.streams = declared.filter(|stream| *stream != Stream::new(stream.id.0)).collect();
    frame.buffers = writer.calls.buffers.declared;
    Draft {
        frame,
        detail: device_ops.recording.detail(),
        loop_owner: clock.origins.loop_owner,
        threads: writer.threads.into_iter().map(|thread| thread.draft).collect(),
    }
}

/// A graph's nodes come from where it was launched.
fn with_origin(mut op: Op, origin: &Option<Arc<Origin>>) -> Op {
    op.body_mut().iter_mut().for_each(|node| node.origin.clone_from(origin));
    op.with_origin(origin.clone())
}

impl Thread {
    fn starting_at(start: i64) -> Self {
        Self {
            draft: DraftThread::default(),
            reached: start,
            charged: start,
            steps: 0,
            knows: HashMap::new(),
        }
    }
}

impl Writer<'_> {
    /// Threads that take turns on a stream or pass an event did so by some means that a trace does
    /// not show. A signal from the one to the other keeps their order.
    fn keep_order(&mut self, number: usize, index: u32, step: &Step, timing: &Timing) {
        let mut touched: Vec<TracedStream> =
            self.calls.marks(index).map(|mark| mark.stream).collect();
        self.threads[number].steps += 1;
        let now = (number, self.threads[number].steps);
        if !touched.is_empty() {
            self.recorders.insert(index, now);
        }
        let waits_for_all = step.kind == CallKind::SyncDevice
            || matches!(step.kind, CallKind::Manage(call) if call.synchronises());
        if waits_for_all {
            touched.extend(self.users.keys().filter(|stream| stream.process == step.process()));
        } else {
            touched.extend(step.stream);
        }
        let mut before: Vec<Moment> =
            touched.into_iter().filter_map(|stream| self.users.insert(stream, now)).collect();
        before.extend(
            [step.event, timing.follows]
                .into_iter()
                .flatten()
                .filter_map(|mark| self.recorders.get(&mark.step)),
        );

        for (other, steps) in before.into_iter().filter(|&(other, _)| other != number) {
            let [this, other_thread] =
                self.threads.get_disjoint_mut([number, other]).expect("the threads differ");
            if this.knows.get(&other).is_none_or(|&known| known < steps) {
                this.knows.insert(other, other_thread.steps);
                let name = format!("thread {other} to {number}{}", self.of_rank);
                other_thread.draft.items.push(Item::Op(Action::Signal(name.clone()).into()));
                this.draft.items.push(Item::Op(Action::Await(name).into()));
                this.reached = this.reached.max(other_thread.reached.min(timing.modelled.start));
            }
        }
    }
}
