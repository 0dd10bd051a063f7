//! Finds what held up work that started late, from what ended just before it did.

use super::{
    clock::{ENGINE_SKEW, LONGEST_HANDOFF},
    device_ops::DeviceOps,
    steps::{Mark, Step},
};
use crate::recording::{Activity, Sharing, What};
use lanecast_model::Direction;

/// What to make of work that seems to have waited for an engine, for the SMs or in a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// The simulator will hold it up in the same way, so a cure for that can be found.
    Modelled,
    /// The machine is not as the profile has it, and the wait is kept as unexplained.
    Literal,
}

pub(super) enum Cause {
    /// A part of the machine that the simulator models.
    Machine,
    Event(Mark),
    Unknown,
}

pub(super) struct Causes<'a> {
    ops: &'a DeviceOps<'a>,
    steps: &'a [Step],
    reading: Reading,
    /// The last work of each step, with that step, in order of their ends.
    ends: Vec<(&'a Activity, u32)>,
}

impl<'a> Causes<'a> {
    pub(super) fn new(ops: &'a DeviceOps<'a>, steps: &'a [Step], reading: Reading) -> Self {
        let last_work = |(step, index): (&Step, u32)| {
            Some((step.activities(ops.recording).iter().max_by_key(|work| work.time.end)?, index))
        };
        let mut ends: Vec<_> = steps.iter().zip(0..).filter_map(last_work).collect();
        ends.sort_by_key(|(work, _)| work.time.end);
        Self { ops, steps, reading, ends }
    }

    /// Why the work of the step at `index` did not start when it was `due`.
    pub(super) fn of(&self, index: usize, due: i64, may_have_waited: bool) -> Cause {
        let late = &self.steps[index].activities(self.ops.recording)[0];
        let after = |time: i64| self.ends.partition_point(|(work, _)| work.time.end <= time);
        let just_before = &self.ends[after(due.max(late.time.start - LONGEST_HANDOFF))
            ..after(due.max(late.time.start + ENGINE_SKEW))];
        let others = || {
            just_before.iter().rev().filter(|(work, _)| {
                work.stream != late.stream && work.stream.process == late.stream.process
            })
        };
        let is_modelled = self.reading == Reading::Modelled;
        if is_modelled && others().any(|(work, _)| self.share_engine(work, late)) {
            return Cause::Machine;
        }
        let earlier = others().find(|&&(_, step)| may_have_waited && (step as usize) < index);
        if let Some(&(_, step)) = earlier
            && let Some(stream) =
                self.steps[step as usize].stream.filter(|&stream| stream != late.stream)
        {
            return Cause::Event(Mark { step, stream });
        }
        if is_modelled && others().any(|(work, _)| self.compete(work, late)) {
            return Cause::Machine;
        }
        Cause::Unknown
    }

    fn share_engine(&self, first: &Activity, second: &Activity) -> bool {
        let engine = |work: &Activity| match work.what {
            What::Copy { direction: Direction::DeviceToDevice, peer: None, .. } => None,
            What::Copy { direction, .. } => {
                Some((work.stream.device, (self.ops.profile.copy.engines > 1).then_some(direction)))
            }
            What::Kernel { .. } | What::Memset { .. } => None,
        };
        engine(first).is_some() && engine(first) == engine(second)
    }

    /// Whether the `first` can have kept the `second` from the SMs or from the head of a queue.
    fn compete(&self, first: &Activity, second: &Activity) -> bool {
        let takes_sms = |work: &Activity| match work.what {
            What::Kernel { sharing, .. } => sharing == Sharing::Alone,
            What::Copy { direction, .. } => direction == Direction::DeviceToDevice,
            What::Memset { .. } => true,
        };
        let share_queues = self.ops.streams.declared.len() > self.ops.profile.queues.count as usize;
        first.stream.device == second.stream.device
            && (share_queues || (takes_sms(first) && takes_sms(second)))
    }
}
