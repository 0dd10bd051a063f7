//! Writes the schedule of a plan.

use lanecast_model::{
    Access, Buffer, Bytes, Memory, Op, Profile, Schedule, Stream, StreamId, Time, Transfer,
};

use super::{
    choices::{Buffering, Order},
    compute::{ChunkKernels, Compute},
    pipeline::Pipeline,
    plan::Plan,
};

const RESIDENT: &str = "resident";
/// A framework launches at least this often. A longer issue time means more kernels than the
/// pipeline names, of which the first start long before the last is issued.
const LONGEST_LAUNCH_GAP: Time = Time::from_nanos(50_000);

/// A chunk, and the slot whose buffers it uses. Slots are dealt out to the GPUs in turn.
#[derive(Clone, Copy)]
struct Chunk {
    slot: u32,
    bytes: Bytes,
}

#[derive(Clone, Copy)]
enum Stage {
    Input,
    Compute,
    Output,
}

const STAGES: [Stage; 3] = [Stage::Input, Stage::Compute, Stage::Output];

pub(super) struct Builder<'a> {
    pipeline: &'a Pipeline,
    plan: &'a Plan,
    profile: &'a Profile,
    /// The kernels of a whole chunk, and of the last one.
    kernels: [ChunkKernels; 2],
    /// The host's time for each chunk that goes between its calls.
    issue_work: Time,
    names_buffers: bool,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        pipeline: &'a Pipeline,
        plan: &'a Plan,
        compute: &Compute,
        profile: &'a Profile,
    ) -> Self {
        let last = pipeline.divided() - plan.chunk_bytes * (plan.chunks - 1);
        Self {
            pipeline,
            plan,
            profile,
            kernels: [plan.chunk_bytes, last].map(|chunk| compute.kernels(chunk)),
            issue_work: pipeline.issue_work(plan, profile),
            names_buffers: false,
        }
    }

    pub(super) fn with_kernels_scaled(self, factor: f64) -> Self {
        Self { kernels: self.kernels.map(|kernels| kernels.scaled(factor)), ..self }
    }

    pub(super) fn with_issue_scaled(self, factor: f64) -> Self {
        Self { issue_work: self.issue_work.scaled(factor), ..self }
    }

    pub(super) fn schedule_with_buffers(mut self) -> Schedule {
        self.names_buffers = true;
        let mut schedule = self.schedule();
        let [input, output] = self.pipeline.share(self.plan.chunk_bytes);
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
        let slots = self.plan.slots();
        let size = self.plan.chunk_bytes;
        let whole = self.pipeline.divided();
        let turns = whole.get() / size.get() / slots;
        let chunks = |first: u64, end: u64| -> Vec<Chunk> {
            (first..end)
                .map(|index| Chunk {
                    slot: (index - first) as u32,
                    bytes: size.min(whole - size * index),
                })
                .collect()
        };
        let turn = chunks(0, slots);
        let tail = chunks(turns * slots, self.plan.chunks);

        let mut ops = self.resident();
        if turns > 0 {
            ops.extend(self.turn(&turn, false));
        }
        if turns > 1 {
            ops.push(Op::repeat(turns - 1, self.turn(&turn, true)));
        }
        ops.extend(self.turn(&tail, turns > 0));
        if self.plan.memory == Buffering::Staged {
            ops.extend(
                turn[tail.len()..].iter().chain(&tail).flat_map(|&chunk| self.collect(chunk)),
            );
        }
        let mut schedule =
            Schedule::new(if self.plan.graph { vec![Op::graph(1, ops)] } else { ops });
        if self.gpus() > 1 {
            let streams =
                if self.plan.order == Order::Stages { 3 * self.gpus() } else { slots as u32 };
            schedule.streams = (0..streams)
                .map(|index| Stream::new(index + 1).on_device(index % self.gpus()))
                .collect();
        }
        schedule
    }

    fn gpus(&self) -> u32 {
        self.plan.gpus.min(self.plan.slots() as u32)
    }

    fn stream(&self, slot: u32, stage: Stage) -> u32 {
        match self.plan.order {
            Order::Stages => 1 + stage as u32 * self.gpus() + slot % self.gpus(),
            Order::Depth | Order::Breadth => 1 + slot,
        }
    }

    /// Copies the shared buffer to each GPU, and makes the streams that compute wait for it.
    fn resident(&self) -> Vec<Op> {
        let mut ops = Vec::new();
        if self.pipeline.resident.is_zero() {
            return ops;
        }
        for slot in 0..self.plan.slots() as u32 {
            let gpu = slot % self.gpus();
            let stream = self.stream(slot, Stage::Compute);
            let event = format!("{RESIDENT}{gpu}");
            if slot == gpu {
                let memory = if self.plan.memory == Buffering::Staged {
                    Memory::Pageable
                } else {
                    self.memory()
                };
                let mut copy = Transfer::h2d(stream, self.pipeline.resident).with_memory(memory);
                copy.writes = self.access(RESIDENT, gpu, self.pipeline.resident);
                ops.extend([copy.into(), Op::record(stream, event)]);
            } else if self.plan.order != Order::Stages {
                ops.push(Op::wait(stream, event));
            }
        }
        ops
    }

    /// One chunk for each slot. `reused` says that the slots have held chunks before.
    fn turn(&self, chunks: &[Chunk], reused: bool) -> Vec<Op> {
        let stage = |chunk, stage| self.stage(chunk, stage, reused);
        match self.plan.order {
            Order::Breadth => STAGES
                .iter()
                .flat_map(|&each| chunks.iter().flat_map(move |&chunk| stage(chunk, each)))
                .collect(),
            Order::Depth | Order::Stages => chunks
                .iter()
                .flat_map(|&chunk| STAGES.map(|each| stage(chunk, each)))
                .flatten()
                .collect(),
        }
    }

    fn stage(&self, chunk: Chunk, stage: Stage, reused: bool) -> Vec<Op> {
        let stream = self.stream(chunk.slot, stage);
        let work = match stage {
            Stage::Input => self.input(chunk, stream, reused),
            Stage::Compute => self.kernels(chunk, stream),
            Stage::Output => self.output(chunk, stream),
        };
        if self.plan.order != Order::Stages {
            return match stage {
                Stage::Compute => self.after_earlier_kernels(work, chunk, reused),
                Stage::Input | Stage::Output => work,
            };
        }
        // Each stage waits for its data, and for its next stage to be done with the buffer.
        let event =
            |stage: usize| format!("{}{}", ["filled", "computed", "drained"][stage], chunk.slot);
        let this = stage as usize;
        let next = Some(this + 1).filter(|&next| reused && next < STAGES.len());
        let waits =
            this.checked_sub(1).into_iter().chain(next).map(|other| Op::wait(stream, event(other)));
        waits.chain(work).chain([Op::record(stream, event(this))]).collect()
    }

    /// Ties a chunk's `kernels` to those of the chunk before on its GPU, if they must not overlap.
    fn after_earlier_kernels(&self, kernels: Vec<Op>, chunk: Chunk, reused: bool) -> Vec<Op> {
        let has_one_stream_each = self.plan.slots() <= self.gpus().into();
        if !self.pipeline.serial_kernels || has_one_stream_each {
            return kernels;
        }
        let stream = self.stream(chunk.slot, Stage::Compute);
        let event = format!("computed on GPU {}", chunk.slot % self.gpus());
        let is_first = !reused && chunk.slot < self.gpus();
        let wait = (!is_first).then(|| Op::wait(stream, &event));
        wait.into_iter().chain(kernels).chain([Op::record(stream, &event)]).collect()
    }

    fn input(&self, chunk: Chunk, stream: u32, reused: bool) -> Vec<Op> {
        let bytes = self.pipeline.share(chunk.bytes)[0];
        let mut ops = Vec::new();
        ops.extend(host_work(self.pipeline.host_time));
        if self.plan.memory == Buffering::Staged {
            if reused {
                ops.extend(self.collect(Chunk { bytes: self.plan.chunk_bytes, ..chunk }));
            }
            ops.push(Op::host(
                bytes / self.profile.staging.h2d(self.pipeline.input + self.pipeline.output),
            ));
        }
        if self.has_copy_of(bytes) {
            let mut copy = Transfer::h2d(stream, bytes).with_memory(self.memory());
            copy.writes = self.access("in", chunk.slot, bytes);
            ops.push(copy.into());
        }
        ops
    }

    fn kernels(&self, chunk: Chunk, stream: u32) -> Vec<Op> {
        let ChunkKernels { kernels, repeats } =
            &self.kernels[usize::from(chunk.bytes != self.plan.chunk_bytes)];
        let [input, output] = self.pipeline.share(chunk.bytes);
        let mut ops = Vec::new();
        for (index, mut kernel) in kernels.iter().cloned().enumerate() {
            kernel.stream = StreamId(stream);
            kernel.reads = self.access(RESIDENT, chunk.slot % self.gpus(), self.pipeline.resident);
            if self.plan.memory == Buffering::ZeroCopy {
                // Kernels that repeat each cross the link. A chain reads at its start and writes at its end.
                kernel.host_read = input * u64::from(index == 0);
                kernel.host_write = output * u64::from(index + 1 == kernels.len());
            } else {
                kernel.reads.extend(self.access("in", chunk.slot, input));
                kernel.writes = self.access("out", chunk.slot, output);
            }
            ops.extend(host_work(self.launch_gap()));
            ops.push(kernel.into());
        }
        if *repeats > 1 {
            ops = vec![Op::repeat((*repeats).into(), ops)];
        }
        ops.extend(host_work(self.issue_work - self.launch_gap() * self.pipeline.launches()));
        ops
    }

    fn output(&self, chunk: Chunk, stream: u32) -> Vec<Op> {
        let bytes = self.pipeline.share(chunk.bytes)[1];
        if !self.has_copy_of(bytes) {
            return Vec::new();
        }
        let mut copy = Transfer::d2h(stream, bytes).with_memory(self.memory());
        copy.reads = self.access("out", chunk.slot, bytes);
        vec![copy.into()]
    }

    /// The host's work before each launch. What is left of it comes after the last.
    fn launch_gap(&self) -> Time {
        Time::from_picos(self.issue_work.picos() / (self.pipeline.launches() + 1))
            .min(LONGEST_LAUNCH_GAP)
    }

    /// Waits for a staged chunk, and takes its output out of the pinned buffer.
    fn collect(&self, chunk: Chunk) -> [Op; 2] {
        let output = self.pipeline.share(chunk.bytes)[1];
        [
            Op::sync_stream(self.stream(chunk.slot, Stage::Output)),
            Op::host(output / self.profile.staging.d2h),
        ]
    }

    fn has_copy_of(&self, bytes: Bytes) -> bool {
        self.plan.memory != Buffering::ZeroCopy && !bytes.is_zero()
    }

    fn memory(&self) -> Memory {
        if self.plan.memory == Buffering::Pageable { Memory::Pageable } else { Memory::Pinned }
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

    /// The part of the issue time that is not spent in CUDA's calls. A graph has none.
    pub(super) fn issue_work(&self, plan: &Plan, profile: &Profile) -> Time {
        if plan.graph {
            return Time::ZERO;
        }
        let changes = if plan.order == Order::Depth { self.copies(plan.memory) } else { 0 };
        self.issue_time
            - self.bare_calls(plan.memory, profile)
            - profile.host.engine_change * changes
    }
}
