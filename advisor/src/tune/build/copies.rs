//! Writes a chunk's copies, and what the host does before and after them.
//!
//! The host *reads* a staged input into the slot's pinned buffer, and *collects* an output from one.
//! The issuing thread does both, just before it needs that buffer. A source and a sink have threads
//! of their own.

use lanecast_model::{Action, Bytes, Memory, Op, SyncTarget, Transfer};

use super::{Builder, Chunk, RESIDENT, Stage, host_work};
use crate::tune::{
    compute::COUNT_BYTES,
    parts::{Part, Route, Side},
};

impl Side {
    /// The semaphores by which the issuing thread and this side's own hand a slot to each other.
    fn issued(self) -> String {
        ["input issued", "output issued"][self as usize].into()
    }

    fn staged(self) -> String {
        ["input read", "output collected"][self as usize].into()
    }
}

impl Builder<'_> {
    /// Copies the shared buffer to each GPU, and makes the streams that compute wait for it.
    pub(super) fn resident(&self) -> Vec<Op> {
        let (bytes, mut ops) = (self.pipeline.resident, Vec::new());
        if bytes.is_zero() {
            return ops;
        }
        let memory =
            if self.plan.memory.leaves_data_unpinned() { Memory::Pageable } else { Memory::Pinned };
        for slot in 0..self.plan.slots() as u32 {
            let gpu = slot % self.gpus();
            let stream = self.stream(slot, Stage::Compute);
            let event = format!("{RESIDENT}{gpu}");
            if slot == gpu {
                let mut copy = Transfer::h2d(stream, bytes).with_memory(memory);
                copy.writes = self.access(RESIDENT, gpu, bytes);
                ops.extend([copy.into(), Op::record(stream, event)]);
            } else if !self.plan.order.has_stage_streams() {
                ops.push(Op::wait(stream, event));
            }
        }
        ops
    }

    pub(super) fn input(&self, chunk: Chunk, stream: u32) -> Vec<Op> {
        let copy_of = |part: Part| {
            let mut copy = Transfer::h2d(stream, part.array.bytes).with_memory(memory_of(part));
            copy.writes = self.access("in", chunk.slot, part.array.bytes);
            copy.into()
        };
        let copies = self.copied_parts(Side::Input, chunk).into_iter().map(copy_of).collect();
        let copies = self.between_events(copies, chunk, Stage::Input);
        let mut ops = Vec::from_iter(host_work(self.pipeline.host_time));
        if self.pipeline.has_thread_for(Side::Input) {
            ops.push(Action::Await(Side::Input.staged()).into());
            ops.extend(copies);
            ops.push(Action::Signal(Side::Input.issued()).into());
        } else {
            ops.extend(self.read(chunk));
            ops.extend(copies);
        }
        ops
    }

    pub(super) fn output(&self, chunk: Chunk, stream: u32) -> Vec<Op> {
        let copy_of = |mut part: Part| {
            if part.array.selected {
                part.array.bytes = COUNT_BYTES;
            }
            self.copy_back(part, chunk, stream)
        };
        let copies = self.copied_parts(Side::Output, chunk).into_iter().map(copy_of).collect();
        let mut ops = if self.selects() { Vec::new() } else { self.free_slot_for(chunk) };
        ops.extend(self.between_events(copies, chunk, Stage::Output));
        if self.pipeline.has_thread_for(Side::Output) {
            ops.push(Action::Signal(Side::Output.issued()).into());
        }
        ops
    }

    /// Sees that the chunk which had the slot before has been collected.
    pub(super) fn free_slot_for(&self, chunk: Chunk) -> Vec<Op> {
        if !chunk.reuses_slot {
            Vec::new()
        } else if self.pipeline.has_thread_for(Side::Output) {
            vec![Action::Await(Side::Output.staged()).into()]
        } else {
            self.collect(self.chunk(chunk.index - self.plan.slots()))
        }
    }

    /// Those of the chunks whose slots are not needed again.
    pub(super) fn last_collections(&self) -> Vec<Op> {
        if self.pipeline.has_thread_for(Side::Output) {
            return Vec::new();
        }
        let last = self.plan.chunks - self.plan.slots()..self.plan.chunks;
        last.flat_map(|index| self.collect(self.chunk(index))).collect()
    }

    /// What the thread of a source or a sink does for one chunk.
    pub(super) fn on_own_thread(&self, side: Side, chunk: Chunk) -> Vec<Op> {
        let (needs_issue, work) = match side {
            Side::Input => (chunk.reuses_slot, self.read(chunk)),
            Side::Output => (true, self.collect(chunk)),
        };
        let wait = needs_issue.then(|| Action::Await(side.issued()).into());
        wait.into_iter().chain(work).chain([Action::Signal(side.staged()).into()]).collect()
    }

    fn read(&self, chunk: Chunk) -> Vec<Op> {
        let mut ops = Vec::new();
        if chunk.reuses_slot && self.host_waits_for(Stage::Input) {
            ops.push(Op::sync(SyncTarget::Event(Stage::Input.event(chunk))));
        }
        ops.extend(self.staging(Side::Input, chunk));
        ops
    }

    fn collect(&self, chunk: Chunk) -> Vec<Op> {
        if !self.host_waits_for(Stage::Output) {
            return Vec::new();
        }
        let stream = self.selecting_stream(chunk.slot % self.gpus());
        let mut ops = vec![Op::sync(SyncTarget::Event(Stage::Output.event(chunk)))];
        for part in self.copied_parts(Side::Output, chunk) {
            if part.array.selected && !part.array.bytes.is_zero() {
                ops.extend([self.copy_back(part, chunk, stream), Op::sync_stream(stream)]);
            }
        }
        ops.extend(self.staging(Side::Output, chunk));
        ops
    }

    fn copy_back(&self, part: Part, chunk: Chunk, stream: u32) -> Op {
        let mut copy = Transfer::d2h(stream, part.array.bytes).with_memory(memory_of(part));
        copy.reads = self.access("out", chunk.slot, self.pipeline.share(chunk.bytes)[1]);
        copy.into()
    }

    fn staging(&self, side: Side, chunk: Chunk) -> Option<Op> {
        let time = self.pipeline.staging_time(side, chunk.bytes, self.plan.memory, self.profile);
        let slowdown = self.pipeline.staging_slowdown(side, &self.plan);
        host_work(time.scaled(self.staging_factor * slowdown))
    }

    /// A copy that staging slows is written as a larger one.
    fn copied_parts(&self, side: Side, chunk: Chunk) -> Vec<Part> {
        let slowdown = self.pipeline.copy_slowdown(side, &self.plan);
        let mut parts = self.pipeline.parts(side, chunk.bytes, self.plan.memory);
        parts.retain(|part| part.route != Route::Uncopied);
        for Part { array, .. } in &mut parts {
            let extra = array.bytes.get() as f64 * (slowdown - 1.0);
            array.bytes = array.bytes + Bytes::new(extra as u64);
        }
        parts
    }
}

fn memory_of(part: Part) -> Memory {
    if part.route == Route::Pageable { Memory::Pageable } else { Memory::Pinned }
}
