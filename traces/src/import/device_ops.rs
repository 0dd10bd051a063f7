//! Writes what ran on the GPU as operations of a schedule.

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{
    Bytes, Gpu, Kernel, Memory, Memset, Op, Stream, Time, Transfer, internal::DeviceOp,
};

use super::{duration, waits::TIGHT};
use crate::recording::{Activity, Recording, TracedStream, What};

/// A profiler's kernel time includes the last part of the launch, which the simulator counts as
/// latency. On an H100, traced kernels follow each other this much more closely than blocks do.
pub(super) const LAUNCH_IN_KERNEL_TIME: Time = Time::from_nanos(750);
/// CUPTI's number for the legacy default stream of a process's first context.
const DEFAULT_STREAM: u32 = 7;

/// The schedule's numbers for the trace's streams and GPUs.
pub(super) struct Streams {
    pub(super) declared: BTreeMap<TracedStream, Stream>,
    devices: Vec<u32>,
}

impl Streams {
    pub(super) fn of(recording: &Recording) -> Self {
        let waiting = recording.syncs.values().filter_map(|sync| sync.stream);
        let mut traced: BTreeSet<TracedStream> =
            recording.activities.iter().map(|activity| activity.stream).collect();
        let contexts: BTreeSet<(u32, u32)> =
            traced.iter().map(|stream| (stream.process, stream.device)).collect();
        traced.extend(waiting.filter(|stream| contexts.contains(&(stream.process, stream.device))));
        let peers = recording.activities.iter().filter_map(|activity| match activity.what {
            What::Copy { to_device, .. } => to_device,
            What::Kernel { .. } | What::Memset { .. } => None,
        });
        let devices = Vec::from_iter(
            traced.iter().map(|stream| stream.device).chain(peers).collect::<BTreeSet<u32>>(),
        );
        let mut streams = Self { declared: BTreeMap::new(), devices };
        let default = traced.iter().copied().find(|stream| stream.id == DEFAULT_STREAM);
        let mut taken = BTreeSet::from([0]);
        for stream in traced {
            let declared = if Some(stream) == default {
                Stream::new(0)
            } else {
                // Streams keep their numbers, unless processes use the same ones.
                let number = (stream.id..=u32::MAX)
                    .chain(1..)
                    .find(|&number| taken.insert(number))
                    .unwrap_or_default();
                let flags = recording.flags.get(&(stream.process, stream.id));
                let mut declared =
                    Stream::new(number).with_priority(flags.map_or(0, |flags| flags.priority));
                // PyTorch, whose traces have no flags, creates only non-blocking streams.
                declared.non_blocking = !flags.is_some_and(|flags| flags.blocking)
                    || default.is_none_or(|default| default.process != stream.process);
                declared
            };
            streams.declared.insert(stream, declared.on_device(streams.device(stream.device)));
        }
        streams
    }

    pub(super) fn devices(&self) -> u32 {
        self.devices.len() as u32
    }

    pub(super) fn device(&self, traced: u32) -> u32 {
        self.devices.partition_point(|&device| device < traced) as u32
    }

    /// None for a stream outside the chosen part.
    pub(super) fn number(&self, stream: TracedStream) -> Option<u32> {
        self.declared.get(&stream).map(|stream| stream.id.0)
    }

    pub(super) fn op(&self, activity: &Activity, stream: u32, gpu: &Gpu) -> Op {
        match activity.what {
            What::Kernel { ref name, blocks, threads, registers, shared_memory, opaque } => {
                let time =
                    duration(activity.time.end - activity.time.start) - LAUNCH_IN_KERNEL_TIME;
                let shaped = Kernel::grid(stream, blocks, threads, time)
                    .with_registers(registers.into())
                    .with_shared_memory(Bytes::new(shared_memory.into()));
                let mut kernel = match opaque {
                    true => Kernel::opaque(stream, time),
                    false if blocks > 0 && threads > 0 && gpu.blocks_per_sm_of(&shaped).is_ok() => {
                        shaped
                    }
                    false => Kernel::timed(stream, time),
                };
                kernel.name = Some(name.clone());
                kernel.real = !opaque;
                kernel.into()
            }
            What::Copy { direction, memory, bytes, to_device } => {
                let mut copy =
                    Transfer::new(stream, direction, Bytes::new(bytes)).with_memory(memory);
                copy.to_device = to_device
                    .filter(|&peer| peer != activity.stream.device)
                    .map(|peer| self.device(peer));
                copy.into()
            }
            What::Memset { bytes } => Memset::new(stream, Bytes::new(bytes)).into(),
        }
    }

    /// A graph of `nodes`, which are in order of their starts. A trace has no edges, so a node that
    /// overlaps others takes another branch, and follows the node that ended just before it.
    pub(super) fn graph(&self, nodes: &[Activity], stream: u32, gpu: &Gpu) -> Op {
        let spare = self.declared.values().map(|stream| stream.id.0).max().unwrap_or(0);
        let number =
            |branch: usize| if branch == 0 { stream } else { spare.wrapping_add(branch as u32) };
        let (mut ops, mut ends) = (Vec::new(), Vec::<i64>::new());
        for node in nodes {
            let ended = |&(_, &end): &(usize, &i64)| {
                end <= node.time.start + super::nanos(LAUNCH_IN_KERNEL_TIME)
            };
            let free: Vec<usize> =
                ends.iter().enumerate().filter(ended).map(|(branch, _)| branch).collect();
            let branch = free.first().copied().unwrap_or(ends.len());
            for &other in
                free.iter().skip(1).filter(|&&other| node.time.start - ends[other] < TIGHT)
            {
                let event = format!("branch {other}");
                ops.extend([Op::record(number(other), &event), Op::wait(number(branch), event)]);
            }
            if branch == ends.len() {
                ends.push(0);
                // It forks from where the trunk was before the node that is running there now.
                let trunk = ops.iter().rposition(|op: &Op| {
                    DeviceOp::of(op).is_some_and(|work| work.stream().0 == stream)
                });
                if let Some(trunk) = trunk {
                    ops.insert(trunk, Op::record(stream, format!("fork {branch}")));
                    ops.push(Op::wait(number(branch), format!("fork {branch}")));
                }
            }
            ends[branch] = node.time.end;
            let mut op = self.op(node, number(branch), gpu);
            if let Op::Copy(copy) = &mut op {
                copy.memory = Memory::Pinned;
            }
            ops.push(op);
        }
        Op::graph(stream, ops)
    }
}

/// Makes opaque the kernels that mostly ran beside another. Their times already include the
/// sharing, which the simulator would otherwise charge a second time.
pub(super) fn mark_concurrent(recording: &mut Recording) {
    let is_shaped =
        |activity: &Activity| matches!(activity.what, What::Kernel { opaque: false, .. });
    let all = &mut recording.activities;
    let mut kernels: Vec<usize> = (0..all.len()).filter(|&index| is_shaped(&all[index])).collect();
    kernels.sort_unstable_by_key(|&index| (all[index].stream.device, all[index].time.start));
    let (mut concurrent, mut longest) = (Vec::new(), None::<usize>);
    for index in kernels {
        let this = &all[index];
        let other = longest
            .map(|other| &all[other])
            .filter(|other| other.stream.device == this.stream.device);
        let overlap = other.map_or(0, |other| other.time.end.min(this.time.end) - this.time.start);
        if overlap > TIGHT.min((this.time.end - this.time.start) / 2) {
            concurrent.push(index);
        }
        if other.is_none_or(|other| other.time.end < this.time.end) {
            longest = Some(index);
        }
    }
    for index in concurrent {
        if let What::Kernel { opaque, .. } = &mut recording.activities[index].what {
            *opaque = true;
        }
        recording.note("kernels that started beside another, which keep their recorded time whatever else runs");
    }
}
