//! Writes each step as operations of a schedule.

use std::collections::BTreeSet;

use lanecast_model::{DeviceOp, Op, StreamId, SyncTarget, Timed};

use super::{
    buffers::Buffers,
    clock::duration,
    device_ops::DeviceOps,
    steps::{Mark, Step},
    timing::{Timing, marks_at},
};
use crate::recording::CallKind;

pub(super) struct Calls<'a> {
    ops: &'a DeviceOps<'a>,
    /// The events that something waits for.
    awaited: BTreeSet<Mark>,
    pub(super) buffers: Buffers,
}

impl<'a> Calls<'a> {
    pub(super) fn new(ops: &'a DeviceOps<'a>, steps: &[Step], timings: &[Option<Timing>]) -> Self {
        let waits = steps
            .iter()
            .zip(timings)
            .filter_map(|(step, timing)| Some([step.event, timing.as_ref()?.follows]));
        Self {
            ops,
            awaited: waits.flatten().flatten().collect(),
            buffers: Buffers::new(ops.of_rank()),
        }
    }

    /// The events that are recorded at the step with this `index`.
    pub(super) fn marks(&self, index: u32) -> impl Iterator<Item = Mark> {
        self.awaited.range(marks_at(index)).copied()
    }

    pub(super) fn of(&mut self, index: u32, step: &Step, timing: &Timing) -> Vec<Op> {
        let streams = self.ops.streams;
        let stream = step.stream.and_then(|stream| streams.number(stream));
        let event =
            |mark: Mark| Some(format!("event {} on {}", mark.step, streams.number(mark.stream)?));
        let wait = |mark: Option<Mark>| Some(Op::wait(stream?, event(mark?)?));
        let extra = duration(timing.extra);
        let held = stream.filter(|_| timing.extra > 0).map(|stream| Timed::new(stream, extra));

        let unexplained = |held| Op::from(DeviceOp::Unexplained(held));
        let mut ops = Vec::new();
        match step.kind {
            _ if step.issues_work() => {
                ops.extend(wait(timing.follows));
                ops.extend(held.map(unexplained));
                ops.extend(self.ops.of(step));
            }
            CallKind::GraphLaunch => ops.extend(held.map(|mut graph| {
                graph.name = Some("unexplained: a graph without kernel records".into());
                unexplained(graph)
            })),
            CallKind::Callback => ops.extend(stream.map(|stream| Op::callback(stream, extra))),
            CallKind::Wait => ops.extend(wait(step.event)),
            CallKind::SyncEvent => ops
                .extend(step.event.and_then(event).map(|event| Op::sync(SyncTarget::Event(event)))),
            CallKind::SyncStream => {
                ops.extend(held.map(unexplained));
                ops.extend(stream.map(Op::sync_stream));
            }
            CallKind::SyncDevice => {
                ops.extend(held.map(unexplained));
                ops.extend(self.awaited_by_sync(step).into_iter().map(Op::sync));
            }
            CallKind::Manage(management) => {
                let record = self.ops.recording.memory.get(&step.correlation).copied();
                let mut call = self.buffers.call(management, step.process(), record);
                call.stream = (management.in_stream || timing.frees_at_once)
                    .then_some(StreamId(stream.unwrap_or_default()));
                call.time = Some(extra);
                ops.push(call.into());
            }
            CallKind::Record
            | CallKind::Launch
            | CallKind::BlockingCopy
            | CallKind::QueryStream
            | CallKind::QueryEvent
            | CallKind::Other => {}
        }
        ops.extend(
            self.marks(index)
                .filter_map(|mark| Some(Op::record(streams.number(mark.stream)?, event(mark)?))),
        );
        ops
    }

    fn awaited_by_sync(&self, step: &Step) -> Vec<SyncTarget> {
        let streams = self.ops.streams;
        match step.device.and_then(|device| streams.device(device)) {
            _ if streams.devices().len() < 2 => vec![SyncTarget::All],
            Some(device) => vec![SyncTarget::Device(device)],
            // In a job, a thread's `sync` is for its rank's first GPU alone.
            None if self.ops.rank.is_some() => streams.devices().map(SyncTarget::Device).collect(),
            None => vec![SyncTarget::All],
        }
    }
}
