//! A plan holds the choices that tuning makes.

use std::fmt;

use lanecast_model::{Bytes, Profile, json};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    arrays::Place,
    choices::{Buffering, Order},
    parts::{Part, Route, bytes_of, is_staged},
    pipeline::Pipeline,
    samples,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Plan {
    pub chunks: u64,
    /// The input of each chunk but the last, which may be shorter. With no input, the output.
    #[serde(with = "json::ByteCount")]
    pub chunk_bytes: Bytes,
    /// The streams on each GPU.
    pub streams: u32,
    /// The chunks that each GPU can hold: one for each stream, or the length of the ring.
    pub buffers: u32,
    pub order: Order,
    pub memory: Buffering,
    pub graph: bool,
    pub gpus: u32,
    /// The host's threads that stage ordinary memory, or 0 if none is staged.
    pub threads: u32,
}

impl Plan {
    /// One chunk on one stream.
    pub(super) fn serial(pipeline: &Pipeline, memory: Buffering, profile: &Profile) -> Self {
        let needs_threads = |part: Part| {
            is_staged(&part) && !matches!(part.array.memory, Place::Pinned | Place::Stream)
        };
        let threads = if pipeline.all_parts(pipeline.divided(), memory).any(needs_threads) {
            pipeline.staging_threads.unwrap_or(profile.staging.threads)
        } else {
            0
        };
        let chunk_bytes = pipeline.divided();
        Self {
            chunks: 1,
            chunk_bytes,
            streams: 1,
            buffers: 1,
            order: Order::Depth,
            memory,
            graph: false,
            gpus: 1,
            threads,
        }
    }

    /// Whether it is what a program does without lanecast: one call, or a loop of them.
    pub(super) fn is_plain(&self) -> bool {
        self.slots() == 1
            && !self.graph
            && matches!(self.memory, Buffering::Pinned | Buffering::Pageable)
    }

    /// The chunks that can be under way at once, on all GPUs.
    pub(super) fn slots(&self) -> u64 {
        (u64::from(self.buffers) * u64::from(self.gpus)).min(self.chunks)
    }

    /// Orders plans from the simplest to write to the hardest. In a stream, smaller chunks come first,
    /// as their items wait less.
    pub(super) fn complexity(&self, pipeline: &Pipeline) -> impl Ord + use<> {
        let is_stream = pipeline.has_arrays_in(&[Place::Stream]);
        (
            self.gpus,
            self.graph,
            self.memory,
            is_stream.then_some(self.chunk_bytes),
            Some(self.order) != pipeline.prefer,
            self.order.has_stage_streams(),
            self.chunks,
            self.buffers,
            self.order,
        )
    }

    /// Whether the two differ only in the size of their chunks.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let buffers = other.buffers.min(u32::try_from(self.chunks).unwrap_or(u32::MAX));
        (self.memory, self.graph, self.gpus, self.buffers)
            == (other.memory, other.graph, other.gpus, buffers)
    }

    /// The memory on each GPU, and the pinned memory on the host.
    pub(super) fn memory_needed(&self, pipeline: &Pipeline) -> (Bytes, Bytes) {
        let scratch = samples::interpolate(&pipeline.samples, self.chunk_bytes, |sample| {
            sample.scratch.get() as f64
        });
        let mut in_a_slot = Bytes::new(scratch.unwrap_or(0.0).ceil() as u64);
        if self.memory != Buffering::ZeroCopy {
            in_a_slot =
                in_a_slot + pipeline.share(self.chunk_bytes).into_iter().sum() + pipeline.reduced;
        }
        let on_device = pipeline.resident + in_a_slot * self.slots().div_ceil(self.gpus.into());

        let staged = bytes_of(pipeline.all_parts(self.chunk_bytes, self.memory), is_staged);
        let pinned_whole = bytes_of(pipeline.all_parts(pipeline.divided(), self.memory), |part| {
            matches!(part.route, Route::Direct | Route::Uncopied)
                && part.array.memory != Place::Device
        });
        let resident =
            if self.memory.leaves_data_unpinned() { Bytes::ZERO } else { pipeline.resident };
        (on_device, resident + pinned_whole + staged * self.slots())
    }
}

/// The plan in words, such as `16 chunks of 16 MiB on 4 streams, issued depth first`.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural =
            |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        write!(f, "{} of {} on ", plural(self.chunks, "chunk"), self.chunk_bytes)?;
        match self.order {
            Order::Stages | Order::Skewed => write!(
                f,
                "one stream for each stage, {}with a ring of {}",
                if self.order == Order::Skewed { "skewed, " } else { "" },
                plural(self.buffers.into(), "buffer")
            )?,
            order @ (Order::Depth | Order::Breadth) => {
                write!(f, "{}, issued {order} first", plural(self.streams.into(), "stream"))?
            }
        }
        f.write_str(match self.memory {
            Buffering::Pinned => "",
            Buffering::Pageable => ", from pageable memory",
            Buffering::Staged => ", staged through pinned buffers",
            Buffering::ZeroCopy => ", by zero-copy",
            Buffering::Registered => ", from registered memory",
        })?;
        if self.memory == Buffering::Staged && self.threads > 1 {
            write!(f, " by {} threads", self.threads)?;
        }
        if self.graph {
            f.write_str(", as one graph")?;
        }
        if self.gpus > 1 {
            write!(f, ", on each of {} GPUs", self.gpus)?;
        }
        Ok(())
    }
}
