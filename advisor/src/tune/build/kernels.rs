//! Writes what the job's function issues for one chunk.

use lanecast_model::{Op, StreamId, SyncTarget, Time, Transfer};

use super::{Builder, Chunk, RESIDENT, Stage, host_work};
use crate::tune::{
    choices::{Buffering, Wait},
    compute::{COUNT_BYTES, ChunkKernels},
    samples::{self, Sample},
};

/// A framework launches at least this often. A longer issue time means more kernels than the
/// pipeline names, of which the first start long before the last is issued.
const LONGEST_LAUNCH_GAP: Time = Time::from_nanos(50_000);

impl Builder<'_> {
    /// A function that waits is taken to do so for a value that it reads back, and that copy queues
    /// behind the outputs of earlier chunks.
    pub(super) fn kernels(&self, chunk: Chunk, stream: u32) -> Vec<Op> {
        let usual = &self.kernels[usize::from(chunk.bytes != self.plan.chunk_bytes)];
        let kernels = usual.clone().scaled(self.work_on(chunk));
        let sample = samples::at_least(&self.pipeline.samples, chunk.bytes);
        let Some(sample @ Sample { waits: Some(wait), .. }) = sample else {
            return self.launches(kernels, self.issue_work, chunk, stream);
        };

        let [before, between, after] = self.compute.around_waits(&kernels, sample);
        let mut ops = Vec::from_iter(host_work(self.issue_work));
        ops.extend(self.launches(before, Time::ZERO, chunk, stream));
        ops.push(Transfer::d2h(stream, COUNT_BYTES).into());
        ops.push(Op::sync(match wait {
            Wait::Stream => SyncTarget::Stream(StreamId(stream)),
            Wait::Device => SyncTarget::Device(chunk.slot % self.gpus()),
        }));
        if between.time() > Time::ZERO {
            ops.extend(self.launches(between, Time::ZERO, chunk, stream));
            ops.push(Op::sync_stream(stream));
        }
        if after.time() > Time::ZERO {
            ops.extend(self.launches(after, Time::ZERO, chunk, stream));
        }
        ops
    }

    /// Ties a chunk's `kernels` to those of the chunk before on its GPU, if they must not overlap.
    pub(super) fn after_earlier_kernels(&self, kernels: Vec<Op>, chunk: Chunk) -> Vec<Op> {
        let has_one_stream_each = self.plan.slots() <= self.gpus().into();
        if !self.pipeline.serial_kernels || has_one_stream_each {
            return kernels;
        }
        let stream = self.stream(chunk.slot, Stage::Compute);
        let event = format!("computed on GPU {}", chunk.slot % self.gpus());
        let wait = (chunk.index >= self.gpus().into()).then(|| Op::wait(stream, &event));
        wait.into_iter().chain(kernels).chain([Op::record(stream, &event)]).collect()
    }

    fn work_on(&self, chunk: Chunk) -> f64 {
        let start = self.plan.chunk_bytes.get() * chunk.index;
        if self.is_one_chunk {
            1.0
        } else {
            self.pipeline.work_on(start..start + chunk.bytes.get())
        }
    }

    /// Some of the host's `work` comes before each launch, and what is left of it after the last.
    fn launches(&self, kernels: ChunkKernels, work: Time, chunk: Chunk, stream: u32) -> Vec<Op> {
        let launches = self.pipeline.launches();
        let gap = Time::from_picos(work.picos() / (launches + 1)).min(LONGEST_LAUNCH_GAP);
        let ChunkKernels { kernels, repeats } = kernels;
        let [input, output] = self.pipeline.share(chunk.bytes);
        let (last, mut ops) = (kernels.len() - 1, Vec::new());
        for (index, mut kernel) in kernels.into_iter().enumerate() {
            kernel.stream = StreamId(stream);
            kernel.reads = self.access(RESIDENT, chunk.slot % self.gpus(), self.pipeline.resident);
            if self.plan.memory == Buffering::ZeroCopy {
                // Kernels that repeat each cross the link. A chain reads at its start and writes at its end.
                kernel.host_read = input * u64::from(index == 0);
                kernel.host_write = output * u64::from(index == last);
            } else {
                kernel.reads.extend(self.access("in", chunk.slot, input));
                kernel.writes = self.access("out", chunk.slot, output);
            }
            ops.extend(host_work(gap));
            ops.push(kernel.into());
        }
        if repeats > 1 {
            ops = vec![Op::repeat(repeats.into(), ops)];
        }
        ops.extend(host_work(work - gap * launches));
        ops
    }
}
