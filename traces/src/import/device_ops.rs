//! Writes what ran on the GPU as operations of a schedule.

use std::collections::{HashMap, HashSet};

use lanecast_model::{
    Bytes, Collective, DeviceOp, Direction, HOST_PAGE, Kernel, Memory, Memset, Op, Profile,
    StreamId, Time, Timed, Transfer, Work,
};

use super::{
    branches,
    clock::{LONGEST_LATENCY, duration, nanos},
    steps::Step,
    streams::Streams,
};
use crate::recording::{Activity, CallKind, Recording, Sharing, What};

/// A profiler's kernel time includes the last part of the launch, which the simulator counts as
/// latency. On an H100, traced kernels follow each other this much more closely than blocks do.
pub(super) const LAUNCH_IN_KERNEL_TIME: Time = Time::from_nanos(750);
/// A strided copy that takes this much longer than its bytes would is held back by its rows.
const SLOWED_BY_ROWS: f64 = 1.25;

/// How a function lays a copy's bytes out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Contiguous,
    Strided,
    Batched,
}

impl Layout {
    pub(super) fn of(step: &Step, recording: &Recording) -> Self {
        match step.function.map_or("", |name| &recording.names[name]) {
            function if function.contains("Batch") => Self::Batched,
            function if function.contains("2D") || function.contains("3D") => Self::Strided,
            _ => Self::Contiguous,
        }
    }
}

pub(super) struct DeviceOps<'a> {
    pub(super) recording: &'a Recording,
    pub(super) streams: &'a Streams,
    pub(super) profile: &'a Profile,
    /// By their places in the recording.
    pub(super) collectives: &'a HashMap<usize, Collective>,
    /// If there are others in the schedule.
    pub(super) rank: Option<u32>,
}

impl DeviceOps<'_> {
    /// What ends a name, so that no other rank has it.
    pub(super) fn of_rank(&self) -> String {
        self.rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default()
    }

    /// The work that `step` issues.
    pub(super) fn of(&self, step: &Step) -> Vec<Op> {
        let work = step.activities(self.recording);
        let stream_of = |work: &Activity| self.streams.number(work.stream).unwrap_or_default();
        if step.kind == CallKind::GraphLaunch {
            return work
                .first()
                .map(|first| self.graph(work, stream_of(first)))
                .into_iter()
                .collect();
        }
        let layout = Layout::of(step, self.recording);
        let mut ops: Vec<Op> =
            work.iter().map(|work| self.op(work, stream_of(work), layout)).collect();
        if let (CallKind::BlockingCopy, Some(copy)) =
            (step.kind, ops.last_mut().and_then(Op::copy_mut))
        {
            copy.blocking = copy.direction != Direction::DeviceToDevice;
        }
        ops
    }

    fn op(&self, activity: &Activity, stream: u32, layout: Layout) -> Op {
        if let Some(part) = activity.collective().and_then(|index| self.collectives.get(&index)) {
            return Collective { stream: StreamId(stream), ..part.clone() }.into();
        }
        match activity.what {
            What::Kernel { ref name, blocks, threads, registers, shared_memory, sharing } => {
                let time = duration(activity.length()) - LAUNCH_IN_KERNEL_TIME;
                let shaped = Kernel::grid(stream, blocks, threads, time)
                    .with_registers(registers.into())
                    .with_shared_memory(Bytes::new(shared_memory.into()));
                let fits =
                    blocks > 0 && threads > 0 && self.profile.gpu.blocks_per_sm_of(&shaped).is_ok();
                let mut kernel = match (sharing != Sharing::Alone, fits) {
                    (true, _) => Kernel::opaque(stream, time),
                    (false, true) => shaped,
                    (false, false) => Kernel::timed(stream, time),
                };
                kernel.name = Some(name.clone());
                kernel.real = true;
                if let Some(&shape) = self.recording.shapes.get(&activity.key()) {
                    kernel.operations = shape.operations() as u64;
                    kernel.operand_bytes = Bytes::new(shape.bytes() as u64);
                    kernel.shape = Some(shape.into());
                }
                kernel.into()
            }
            What::Copy { direction, memory, bytes, peer, pieces } => {
                let mut copy =
                    Transfer::new(stream, direction, Bytes::new(bytes)).with_memory(memory);
                copy.to_device = peer.and_then(|peer| self.streams.device(peer));
                match layout {
                    Layout::Batched if bytes > 0 => {
                        batched(copy, pieces.unwrap_or(1).into()).into()
                    }
                    Layout::Strided if bytes > 0 && direction != Direction::DeviceToDevice => {
                        self.strided(copy, duration(activity.length())).into()
                    }
                    Layout::Contiguous | Layout::Strided | Layout::Batched => copy.into(),
                }
            }
            What::Memset { bytes } => Memset::new(stream, Bytes::new(bytes)).into(),
        }
    }

    /// No profiler records the rows. If they held the copy back, its `time` tells how many there were.
    fn strided(&self, copy: Transfer, time: Time) -> Transfer {
        let Profile { link, copy: engine, .. } = self.profile;
        let rate = if copy.direction == Direction::HostToDevice { link.h2d() } else { link.d2h() };
        let (bytes, moving) = (copy.bytes.get(), time - engine.h2d_startup);
        let is_slowed = !copy.is_pageable() && moving > (copy.bytes / rate).scaled(SLOWED_BY_ROWS);
        let most_rows =
            if is_slowed { moving.ratio(engine.row + engine.row_page) as u64 } else { 1 };
        let mut lengths = bytes.div_ceil(most_rows.max(1))..=HOST_PAGE.get();
        let row = lengths.find(|&row| bytes.is_multiple_of(row)).unwrap_or(bytes);
        copy.strided(bytes / row, Bytes::new(row).max(HOST_PAGE))
    }

    /// A graph of `nodes`, which are in order of their starts.
    fn graph(&self, nodes: &[Activity], stream: u32) -> Op {
        let spare = self.streams.highest;
        let placed = branches::place(nodes, nanos(LAUNCH_IN_KERNEL_TIME));
        let awaited: HashSet<usize> =
            placed.iter().flat_map(|node| &node.follows).copied().collect();
        let event = |node: usize| format!("node {node}");
        let mut ops = Vec::new();
        for (index, (node, place)) in nodes.iter().zip(&placed).enumerate() {
            let own =
                if place.branch == 0 { stream } else { spare.wrapping_add(place.branch as u32) };
            ops.extend(place.follows.iter().map(|&other| Op::wait(own, event(other))));
            let mut op = self.op(node, own, Layout::Contiguous);
            if place.delay > LONGEST_LATENCY {
                match op.kernel_mut().map(|kernel| &mut kernel.work) {
                    // Its wait for the SMs is as short as the kernels are quick.
                    Some(Work::Opaque(time)) if place.was_crowded_out => {
                        *time += duration(place.delay)
                    }
                    Some(_) | None => ops
                        .push(DeviceOp::Unexplained(Timed::new(own, duration(place.delay))).into()),
                }
            }
            if let Some(copy) = op.copy_mut() {
                copy.memory = Memory::Pinned;
            }
            ops.push(op);
            ops.extend(awaited.contains(&index).then(|| Op::record(own, event(index))));
        }
        Op::graph(stream, ops)
    }
}

/// A schedule's pieces are equal, so the size is rounded up.
fn batched(mut copy: Transfer, pieces: u64) -> Transfer {
    let pieces = pieces.clamp(1, copy.bytes.get());
    copy.bytes = Bytes::new(copy.bytes.get().div_ceil(pieces)) * pieces;
    copy.batched(pieces)
}
