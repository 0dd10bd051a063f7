//! A plan holds the choices that tuning makes.

use std::fmt;

use lanecast_model::{Bytes, json};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    choices::{Buffering, Order},
    pipeline::Pipeline,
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
}

impl Plan {
    /// The call of `lanecast.hpp` that runs a job by this plan.
    pub(crate) fn to_cpp(self) -> String {
        let memory = self.memory.to_string().replace('-', "_");
        let fields = [
            self.chunk_bytes.get().to_string(),
            self.buffers.to_string(),
            format!("lanecast::Order::{}", self.order),
            format!("lanecast::Memory::{memory}"),
            self.graph.to_string(),
            self.gpus.to_string(),
        ];
        let needed = match (self.memory, self.graph, self.gpus) {
            (Buffering::Pinned, false, 1) => 3,
            (_, false, 1) => 4,
            (_, true, 1) => 5,
            _ => 6,
        };
        format!("lanecast::run({{{}}}, job, compute);", fields[..needed].join(", "))
    }

    /// One chunk on one stream.
    pub(super) fn serial(pipeline: &Pipeline, memory: Buffering) -> Self {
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
        }
    }

    /// The chunks that can be under way at once, on all GPUs.
    pub(super) fn slots(&self) -> u64 {
        (u64::from(self.buffers) * u64::from(self.gpus)).min(self.chunks)
    }

    /// Orders plans from the simplest to write to the hardest.
    pub(super) fn complexity(&self, prefer: Option<Order>) -> impl Ord + use<> {
        (
            self.gpus,
            self.graph,
            self.memory,
            Some(self.order) != prefer,
            self.order == Order::Stages,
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
        let chunk: Bytes = pipeline.share(self.chunk_bytes).into_iter().sum();
        let on_device = if self.memory == Buffering::ZeroCopy {
            0
        } else {
            self.slots().div_ceil(self.gpus.into())
        };
        let pinned = match self.memory {
            Buffering::Pinned | Buffering::ZeroCopy => pipeline.host_bytes(),
            Buffering::Staged => chunk * self.slots(),
            Buffering::Pageable => Bytes::ZERO,
        };
        (pipeline.resident + chunk * on_device, pinned)
    }
}

/// The plan in words, such as `16 chunks of 16 MiB on 4 streams, issued depth first`.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural =
            |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        write!(f, "{} of {} on ", plural(self.chunks, "chunk"), self.chunk_bytes)?;
        match self.order {
            Order::Stages => write!(
                f,
                "one stream for each stage, with a ring of {}",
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
        })?;
        if self.graph {
            f.write_str(", as one graph")?;
        }
        if self.gpus > 1 {
            write!(f, ", on each of {} GPUs", self.gpus)?;
        }
        Ok(())
    }
}
