//! Writes the schedule of a plan, call for call as `lanecast.hpp` and `lanecast.torch` run it.

mod copies;
mod kernels;

use std::ops::Range;

use lanecast_model::{Access, Buffer, Bytes, Op, Profile, Schedule, Stream, Time};

use super::{
    choices::{Buffering, Order},
    compute::{ChunkKernels, Compute},
    parts::{SIDES, Side, is_staged},
    pipeline::Pipeline,
    plan::Plan,
};

const RESIDENT: &str = "resident";

/// A chunk, and the slot whose buffers it uses. Slots are dealt out to the GPUs in turn.
#[derive(Clone, Copy)]
struct Chunk {
    index: u64,
    slot: u32,
    bytes: Bytes,
    /// Whether its slot has held a chunk before.
    reuses_slot: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Input,
    Compute,
    Output,
}

const STAGES: [Stage; 3] = [Stage::Input, Stage::Compute, Stage::Output];

impl Stage {
    /// The event that marks its end for a chunk.
    fn event(self, chunk: Chunk) -> String {
        format!("{}{}", ["filled", "computed", "drained"][self as usize], chunk.slot)
    }
}

pub(super) struct Builder<'a> {
    pipeline: &'a Pipeline,
    plan: Plan,
    compute: &'a Compute<'a>,
    profile: &'a Profile,
    /// The kernels of a whole chunk, and of the last one, on data of the usual work.
    kernels: [ChunkKernels; 2],
    /// The host's time for each chunk that goes between its calls.
    issue_work: Time,
    /// How many times as long as expected the host takes to stage.
    staging_factor: f64,
    /// This run's share of what the plan costs once.
    setup: Time,
    names_buffers: bool,
    /// Whether it runs one chunk of the usual work, in place of the job.
    is_one_chunk: bool,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        pipeline: &'a Pipeline,
        plan: &Plan,
        compute: &'a Compute,
        profile: &'a Profile,
    ) -> Self {
        let last = pipeline.divided() - plan.chunk_bytes * (plan.chunks - 1);
        Self {
            pipeline,
            plan: *plan,
            compute,
            profile,
            kernels: [plan.chunk_bytes, last].map(|chunk| compute.kernels(chunk)),
            issue_work: pipeline.issue_work(plan, profile),
            setup: pipeline.setup_share(plan, profile),
            staging_factor: 1.0,
            names_buffers: false,
            is_one_chunk: false,
        }
    }

    pub(super) fn with_kernels_scaled(self, factor: f64) -> Self {
        Self { kernels: self.kernels.map(|kernels| kernels.scaled(factor)), ..self }
    }

    pub(super) fn with_issue_scaled(self, factor: f64) -> Self {
        Self { issue_work: self.issue_work.scaled(factor), ..self }
    }

    pub(super) fn with_staging_scaled(self, factor: f64) -> Self {
        Self { staging_factor: factor, ..self }
    }

    pub(super) fn of_one_chunk(self) -> Self {
        Self {
            plan: Plan { chunks: 1, ..self.plan },
            setup: Time::ZERO,
            is_one_chunk: true,
            ..self
        }
    }

    fn schedule_with_buffers(mut self) -> Schedule {
        self.names_buffers = true;
        let mut schedule = self.schedule();
        let [input, output] = self.pipeline.share(self.plan.chunk_bytes);
        let output = output + self.pipeline.reduced;
        let slots = if self.plan.memory == Buffering::ZeroCopy { 0 } else { self.plan.slots() };
        let chunks = (0..slots).flat_map(|slot| {
            [Buffer::new(format!("in{slot}"), input), Buffer::new(format!("out{slot}"), output)]
        });
        let resident = (0..self.gpus())
            .map(|gpu| Buffer::new(format!("{RESIDENT}{gpu}"), self.pipeline.resident));
        schedule.buffers =
            chunks.chain(resident).filter(|buffer| !buffer.bytes.is_zero()).collect();
        schedule
    }

    pub(super) fn schedule(&self) -> Schedule {
        let steps = self.plan.chunks + 2 * self.plan.order.skew();
        let mut calls = self.resident();
        calls.extend(self.in_turns(steps, |turn| self.turn(turn)));
        calls.extend(self.last_collections());
        if self.plan.graph {
            calls = vec![Op::graph(1, calls)];
        }
        let mut schedule = Schedule::new(host_work(self.setup).into_iter().chain(calls));
        for side in SIDES.into_iter().filter(|&side| self.pipeline.has_thread_for(side)) {
            let steps = self.in_turns(self.plan.chunks, |turn| {
                turn.flat_map(|index| self.on_own_thread(side, self.chunk(index))).collect()
            });
            schedule = schedule.with_thread(host_work(self.setup).into_iter().chain(steps));
        }
        if self.gpus() > 1 {
            schedule.streams = self.streams_on_gpus();
        }
        schedule
    }

    /// A turn takes each slot once. Turns that do the same are written as a loop.
    fn in_turns(&self, steps: u64, turn: impl Fn(Range<u64>) -> Vec<Op>) -> Vec<Op> {
        let (slots, mut first, mut ops) = (self.plan.slots(), 0, Vec::new());
        while first < steps {
            let body = turn(first..steps.min(first + slots));
            let turns = self.like_turns_from(first);
            if turns > 1 {
                ops.push(Op::repeat(turns, body));
            } else {
                ops.extend(body);
            }
            first += slots * turns.max(1);
        }
        ops
    }

    /// How many turns from this step on have only whole chunks of one work, in slots that are reused.
    fn like_turns_from(&self, step: u64) -> u64 {
        let (size, slots) = (self.plan.chunk_bytes.get(), self.plan.slots());
        let oldest = step.saturating_sub(2 * self.plan.order.skew());
        if oldest < slots {
            return 0;
        }
        (self.pipeline.end_of_like_work(oldest * size) / size).saturating_sub(step) / slots
    }

    fn turn(&self, steps: Range<u64>) -> Vec<Op> {
        let at = |step: u64, stage: Stage| {
            let index = step.checked_sub(stage as u64 * self.plan.order.skew());
            let index = index.filter(|&index| index < self.plan.chunks);
            index.map_or_else(Vec::new, |index| self.stage(self.chunk(index), stage))
        };
        match self.plan.order {
            Order::Breadth => STAGES
                .iter()
                .flat_map(|&stage| steps.clone().flat_map(move |step| at(step, stage)))
                .collect(),
            Order::Depth | Order::Stages | Order::Skewed => {
                steps.flat_map(|step| STAGES.map(|stage| at(step, stage))).flatten().collect()
            }
        }
    }

    fn stage(&self, chunk: Chunk, stage: Stage) -> Vec<Op> {
        let stream = self.stream(chunk.slot, stage);
        match stage {
            Stage::Input => self.input(chunk, stream),
            Stage::Compute => {
                // A selected output stays on the GPU until it is collected.
                let mut ops = if self.selects() { self.free_slot_for(chunk) } else { Vec::new() };
                let kernels = self.kernels(chunk, stream);
                ops.extend(if self.plan.order.has_stage_streams() {
                    self.between_events(kernels, chunk, stage)
                } else {
                    self.after_earlier_kernels(kernels, chunk)
                });
                ops
            }
            Stage::Output => self.output(chunk, stream),
        }
    }

    /// With a stream for each stage, `work` waits for its data, and for the next stage to be done
    /// with its buffer. Its end is recorded for them, and for a host that waits for it.
    fn between_events(&self, work: Vec<Op>, chunk: Chunk, stage: Stage) -> Vec<Op> {
        let (stream, this) = (self.stream(chunk.slot, stage), stage as usize);
        let has_own_stream = self.plan.order.has_stage_streams();
        let earlier = this.checked_sub(1).map(|earlier| STAGES[earlier]);
        let later = STAGES.get(this + 1).copied().filter(|_| chunk.reuses_slot);
        let mut ops = Vec::new();
        if has_own_stream {
            ops.extend(
                earlier.into_iter().chain(later).map(|it| Op::wait(stream, it.event(chunk))),
            );
        }
        ops.extend(work);
        if has_own_stream || self.host_waits_for(stage) {
            ops.push(Op::record(stream, stage.event(chunk)));
        }
        ops
    }

    fn host_waits_for(&self, stage: Stage) -> bool {
        let side = match stage {
            Stage::Input => Side::Input,
            Stage::Compute => return false,
            Stage::Output => Side::Output,
        };
        let parts = self.pipeline.parts(side, self.plan.chunk_bytes, self.plan.memory);
        parts.iter().any(|part| is_staged(part) || part.array.selected)
    }

    fn selects(&self) -> bool {
        self.pipeline.outputs.iter().any(|array| array.selected)
    }

    fn chunk(&self, index: u64) -> Chunk {
        let (size, slots) = (self.plan.chunk_bytes, self.plan.slots());
        Chunk {
            index,
            slot: (index % slots) as u32,
            bytes: size.min(self.pipeline.divided() - size * index),
            reuses_slot: index >= slots,
        }
    }

    fn gpus(&self) -> u32 {
        self.plan.gpus.min(self.plan.slots() as u32)
    }

    fn stream(&self, slot: u32, stage: Stage) -> u32 {
        if self.plan.order.has_stage_streams() {
            1 + stage as u32 * self.gpus() + slot % self.gpus()
        } else {
            1 + slot
        }
    }

    /// Selected outputs come back on one more stream of each GPU, where no later chunk holds them up.
    fn selecting_stream(&self, gpu: u32) -> u32 {
        1 + self.chunk_streams() + gpu
    }

    fn chunk_streams(&self) -> u32 {
        if self.plan.order.has_stage_streams() { 3 * self.gpus() } else { self.plan.slots() as u32 }
    }

    fn streams_on_gpus(&self) -> Vec<Stream> {
        let of_chunks = (0..self.chunk_streams()).map(|index| (index + 1, index % self.gpus()));
        let mut streams = Vec::from_iter(of_chunks);
        if self.selects() {
            streams.extend((0..self.gpus()).map(|gpu| (self.selecting_stream(gpu), gpu)));
        }
        streams.into_iter().map(|(id, gpu)| Stream::new(id).on_device(gpu)).collect()
    }

    fn access(&self, buffer: &str, index: u32, bytes: Bytes) -> Vec<Access> {
        (self.names_buffers && !bytes.is_zero())
            .then(|| Access::whole(format!("{buffer}{index}")))
            .into_iter()
            .collect()
    }
}

fn host_work(time: Time) -> Option<Op> {
    (time > Time::ZERO).then_some(Op::host(time))
}

impl Pipeline {
    /// The schedule that runs this pipeline by `plan`, with its buffers declared.
    pub fn schedule(&self, plan: &Plan, profile: &Profile) -> Schedule {
        Builder::new(self, plan, &Compute::new(self, profile), profile).schedule_with_buffers()
    }
}
