//! A schedule describes a CUDA program, for both back ends to run.

mod buffer;
mod buffer_call;
mod class;
mod collective;
mod copy;
mod device_op;
mod entry;
mod job;
mod kernel;
mod op;
mod origin;
mod rank;
mod reading;
mod recorded;
mod shape;
mod site;
mod source;
mod stream;
mod walk;
mod write;

pub use buffer::{Access, Buffer, Location};
pub use buffer_call::{BufferAction, BufferCall};
pub use class::{KernelClass, KernelKind, Precision};
pub use collective::{Collective, CollectiveKind, Exchange};
pub use copy::{Arrangement, Direction, Memory, Memset, Reader, Returns, Transfer};
pub use device_op::{DeviceOp, Purpose, Timed};
pub use entry::{KernelUnlessSaid, kernels_unless_said};
pub use kernel::{Kernel, Work};
pub use op::{Action, Op, SyncTarget};
pub use origin::{Origin, Role};
pub use rank::{Rank, list_of_ranks};
pub use recorded::RecordedMachine;
pub use shape::{Attention, Convolution, Gradient, Product, Shape};
pub use site::Site;
pub use source::{Framework, LoopOwner, ProgramSource, Task, TraceDetail};
pub use stream::{Stream, StreamId};
pub use walk::{calls_of, ops_by_site, total_of};
pub use write::{Abridged, write_or_abridge};

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, Profile, Uncertainty, Version, document::is_default};

/// The calls of a CUDA program, in the order in which the host makes them.
///
/// The run starts at the first call and ends when a final synchronisation of every device returns.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The JSON Schema that an editor should check this file against.
    #[serde(rename = "$schema", default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    /// The version of the file format.
    version: Version,
    /// Where it comes from. Left out, that and the roles of its origins are told from the names in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<ProgramSource>,
    /// The GPU on which the kernel times were recorded, if they were. Such kernels are all real.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_on: Option<String>,
    /// That GPU's size and rates. Left out, they are those of the built-in profile of its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_machine: Option<Box<RecordedMachine>>,
    /// The whole machine that a trace ran on, as far as it tells. Its host stays when the GPU changes.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "Profile::deserialize_within"
    )]
    pub recorded_profile: Option<Box<Profile>>,
    /// The most memory that the program uses on one GPU, where its buffers do not show that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device_memory: Option<Bytes>,
    /// What rewrites have added to that, or to its buffers, for data that has no declared buffer.
    #[serde(skip)]
    pub added_memory: Bytes,
    /// How far its own times can be trusted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncertainty: Uncertainty,
    /// The processes that it holds, in the order of their GPUs. The main thread is of the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<Rank>,
    /// Streams that need more than the defaults. Others are created on use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<Stream>,
    /// The memory that operations name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<Buffer>,
    /// The calls of the main host thread.
    #[serde(default)]
    pub ops: Vec<Op>,
    /// Further host threads, which start together with the main one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<Thread>,
}

impl Schedule {
    /// A schedule for one host thread.
    pub fn new(ops: impl IntoIterator<Item = Op>) -> Self {
        Self { ops: ops.into_iter().collect(), ..Self::default() }
    }

    pub fn with_stream(mut self, stream: Stream) -> Self {
        self.streams.push(stream);
        self
    }

    pub fn with_buffer(mut self, buffer: Buffer) -> Self {
        self.buffers.push(buffer);
        self
    }

    pub fn with_thread(mut self, ops: impl IntoIterator<Item = Op>) -> Self {
        self.threads.push(Thread { rank: None, ops: ops.into_iter().collect() });
        self
    }

    /// A copy in which each thread has the calls that `replace` makes of its own.
    pub fn with_calls(&self, mut replace: impl FnMut(&[Op]) -> Vec<Op>) -> Self {
        let ops = replace(&self.ops);
        let thread = |thread: &Thread| Thread { rank: thread.rank, ops: replace(&thread.ops) };
        Self {
            ops,
            threads: self.threads.iter().map(thread).collect(),
            schema: self.schema.clone(),
            recorded_on: self.recorded_on.clone(),
            recorded_machine: self.recorded_machine.clone(),
            recorded_profile: self.recorded_profile.clone(),
            uncertainty: self.uncertainty.clone(),
            ranks: self.ranks.clone(),
            streams: self.streams.clone(),
            buffers: self.buffers.clone(),
            ..*self
        }
    }

    /// Whether it is a step of a recorded run, with all of the host's time between its calls.
    pub fn is_traced(&self) -> bool {
        self.source.is_some_and(|source| source.trace.is_some())
    }

    pub fn framework(&self) -> Framework {
        self.source.unwrap_or_default().framework
    }

    /// The settings of a stream: as declared, or the defaults.
    pub fn stream(&self, id: StreamId) -> Stream {
        self.streams.iter().copied().find(|stream| stream.id == id).unwrap_or(Stream::new(id.0))
    }
}

/// A host thread besides the main one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Thread {
    /// Which of the schedule's `ranks` it belongs to, if not the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The thread's calls.
    pub ops: Vec<Op>,
}

/// Gives the number by which a reader knows each stream of `schedule`.
pub fn shown_streams(schedule: &Schedule) -> impl Fn(StreamId) -> u32 + use<> {
    let recorded: HashMap<StreamId, u32> = schedule
        .streams
        .iter()
        .filter_map(|stream| Some((stream.id, stream.recorded_as?)))
        .collect();
    move |stream| recorded.get(&stream).copied().unwrap_or(stream.0)
}
