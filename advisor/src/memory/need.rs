//! Tells whether a program fits the memory of a GPU and of its host.

use super::PeakMemory;
use crate::first_turns::first_turns;
use lanecast_model::{
    Bytes, DeviceOp, Direction, Error, Framework, Location, Op, Profile, Schedule, json,
};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

/// A caching allocator holds up to about this multiple of what it has handed out.
const FRAGMENTATION: f64 = 1.15;
/// A CUDA context with its libraries takes up to about this much.
const CONTEXT: Bytes = Bytes::mib(1024);
/// Drivers differ by less than this share in the memory that they report for one GPU.
const REPORTING: f64 = 0.01;

/// The range in which a program's use of one GPU's memory peaks, and what it pins on the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct MemoryNeed {
    /// What its buffers, its operations and its trace's memory records show.
    #[serde(rename = "least_bytes", with = "json::ByteCount")]
    pub least: Bytes,
    /// What is sure to do, if anything is. Without memory records, that is the GPU that it ran on.
    #[serde(rename = "most_bytes", with = "json::OptionalByteCount")]
    pub most: Option<Bytes>,
    /// The least that is pinned at once.
    #[serde(rename = "pinned_bytes", with = "json::ByteCount")]
    pub pinned: Bytes,
}

impl MemoryNeed {
    pub fn of(schedule: &Schedule) -> Result<Self, Error> {
        Ok(Self::with_buffers(schedule, super::peak(&*first_turns(schedule)?)?))
    }

    /// What `schedule` needs and the machine lacks, in words, if it is sure not to fit.
    pub fn shortage(schedule: &Schedule, profile: &Profile) -> Option<String> {
        // The peak of many buffers is slow to find, and cannot matter if they all fit at once.
        let (on_gpu, on_host): (Vec<_>, Vec<_>) =
            schedule.buffers.iter().partition(|buffer| buffer.location == Location::Device);
        let [device_bytes, pinned_bytes] =
            [on_gpu, on_host].map(|all| all.iter().map(|buffer| buffer.bytes).sum());
        Self::with_buffers(schedule, PeakMemory { device_bytes, pinned_bytes }).lack_of(profile)?;
        Self::of(schedule).ok()?.lack_of(profile)
    }

    /// Whether the machine has enough, if that can be told.
    pub fn fits(self, profile: &Profile) -> Option<bool> {
        if self.lack_of(profile).is_some() {
            return Some(false);
        }
        (profile.gpu.memory >= self.most?).then_some(true)
    }

    fn lack_of(self, Profile { gpu, host, .. }: &Profile) -> Option<String> {
        if self.least > gpu.memory {
            return Some(format!(
                "{} of device memory, and the GPU has {}",
                self.least, gpu.memory
            ));
        }
        (self.pinned > host.memory).then(|| {
            format!("{} of pinned memory, and `host.memory` is {}", self.pinned, host.memory)
        })
    }

    fn with_buffers(schedule: &Schedule, declared: PeakMemory) -> Self {
        let ran_in = schedule
            .recorded_machine
            .as_ref()
            .filter(|_| schedule.is_traced())
            .map(|machine| machine.gpu.memory);
        let work = || schedule.written_ops().filter_map(Op::work);
        let touched = work().map(|work| on_device(work, ran_in));
        let own = touched.chain(schedule.device_memory).fold(declared.device_bytes, Bytes::max);
        let least = own + schedule.added_memory;
        let pinned_copies =
            work().filter(|work| work.as_copy().is_some_and(|copy| !copy.is_pageable()));
        let pinned =
            pinned_copies.map(DeviceOp::host_bytes).fold(declared.pinned_bytes, Bytes::max);

        let has_allocator =
            schedule.framework() != Framework::Cuda && schedule.device_memory.is_some();
        let most = if schedule.is_traced() || has_allocator {
            let by_records = schedule.device_memory.map(|_| scaled(least, FRAGMENTATION) + CONTEXT);
            let by_its_gpu =
                ran_in.map(|memory| scaled(memory, 1.0 - REPORTING) + schedule.added_memory);
            by_records.into_iter().chain(by_its_gpu).min()
        } else {
            Some(
                schedule
                    .device_memory
                    .map_or(declared.device_bytes + undeclared(schedule), |_| own)
                    + schedule.added_memory,
            )
        };
        Self { least, most: most.map(|most| most.max(least)), pinned }
    }
}

/// Operands are counted from shapes, where one tensor can stand for many, so they never exceed the
/// memory that they `ran_in`.
fn on_device(work: &DeviceOp, ran_in: Option<Bytes>) -> Bytes {
    match work {
        DeviceOp::Copy(copy)
            if copy.direction == Direction::DeviceToDevice && copy.to_device.is_none() =>
        {
            copy.bytes * 2
        }
        DeviceOp::Copy(copy) => copy.bytes,
        DeviceOp::Memset(memset) => memset.bytes,
        DeviceOp::Collective(collective) => collective.bytes.unwrap_or_default(),
        DeviceOp::Kernel(kernel) => {
            let shaped = kernel.shape.as_ref().map_or(0.0, |shape| shape.bytes());
            let bytes = kernel.operand_bytes.max(Bytes::new(shaped as u64));
            if ran_in.is_none_or(|memory| bytes <= memory) { bytes } else { Bytes::ZERO }
        }
        DeviceOp::Callback(_) | DeviceOp::Unexplained(_) => Bytes::ZERO,
    }
}

/// On the fullest GPU, if each stream has memory of its own for each kind of work that names no buffer.
fn undeclared(schedule: &Schedule) -> Bytes {
    let mut by_use: BTreeMap<_, Bytes> = BTreeMap::new();
    for work in schedule.written_ops().filter_map(Op::work).filter(|work| !work.names_buffers()) {
        let largest = by_use.entry((work.stream(), work.purpose())).or_default();
        *largest = on_device(work, None).max(*largest);
    }
    let mut by_gpu: BTreeMap<u32, Bytes> = BTreeMap::new();
    for ((stream, _), bytes) in by_use {
        let sum = by_gpu.entry(schedule.stream(stream).device).or_default();
        *sum = *sum + bytes;
    }
    by_gpu.into_values().max().unwrap_or_default()
}

fn scaled(bytes: Bytes, factor: f64) -> Bytes {
    Bytes::new((bytes.get() as f64 * factor) as u64)
}
