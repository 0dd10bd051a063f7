//! The description of a CUDA program that both back ends run.

mod buffer;
mod buffer_call;
mod class;
mod copy;
mod device_op;

mod entry;
mod kernel;
mod op;
mod origin;
mod recorded;
mod source;

mod walk;
mod write;

pub use buffer::{Access, Buffer, Location};
pub use buffer_call::{BufferAction, BufferCall};

pub use class::{KernelClass, KernelKind, Precision};
pub use copy::{Arrangement, Direction, Memory, Memset, Reader, Returns, Transfer};
pub use device_op::{DeviceOp, Purpose, Timed};

pub use kernel::{Kernel, Work};
pub use op::{Action, Op, SyncTarget};
pub use origin::{Origin, Role};
pub use recorded::RecordedMachine;
pub use source::{Framework, ProgramSource, TraceDetail};

pub use walk::{Site, calls_of, ops_by_site, total_of};
pub use write::write_or_abridge;

use std::{collections::HashMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, Error, Format, Uncertainty, Version, limits, program::Program};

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
    /// The most memory that the program uses on one GPU, where its buffers do not show that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device_memory: Option<Bytes>,
    /// How far its own times can be trusted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncertainty: Uncertainty,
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

    /// Adds the declaration of a stream.
    pub fn with_stream(mut self, stream: Stream) -> Self {
        self.streams.push(stream);
        self
    }

    /// Adds a buffer.
    pub fn with_buffer(mut self, buffer: Buffer) -> Self {
        self.buffers.push(buffer);
        self
    }

    /// Adds a host thread.
    pub fn with_thread(mut self, ops: impl IntoIterator<Item = Op>) -> Self {
        self.threads.push(Thread { ops: ops.into_iter().collect() });
        self
    }

    /// Reads a schedule and [checks](Self::check) it.
    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        // Counted beforehand, as the parsed operations take many times the memory of their text.
        if text.matches("\"op\"").count() > limits::WRITTEN_OPS {
            return Err(Error::new(format!(
                "over the limit of {} written operations",
                limits::WRITTEN_OPS
            )));
        }
        let mut schedule: Self = format.parse(text)?;
        schedule.thread_ops_mut().for_each(Vec::shrink_to_fit);
        schedule.intern_origins();
        schedule.check()?;
        Ok(schedule)
    }

    /// Finds the mistakes that do not depend on the machine, such as an event recorded nowhere.
    pub fn check(&self) -> Result<(), Error> {
        self.recorded_machine.as_deref().map(RecordedMachine::check).transpose()?;
        Program::compile(self).map(drop)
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
    /// The thread's calls.
    pub ops: Vec<Op>,
}

/// The number of a stream. Stream 0 is the legacy default stream.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema
)]
pub struct StreamId(pub u32);

impl StreamId {
    /// The legacy default stream, which waits for all blocking streams and makes them wait.
    pub const DEFAULT: Self = Self(0);
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How a stream was created.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// The number by which operations name the stream.
    pub id: StreamId,
    /// A lower number is more urgent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Whether the stream ignores the legacy default stream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub non_blocking: bool,
    /// The GPU that runs the stream's work, counted from 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub device: u32,
    /// Its number in the trace that it comes from, if that is another. Reports show this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_as: Option<u32>,
}

impl Stream {
    /// A blocking stream of normal priority on the first GPU.
    pub fn new(id: u32) -> Self {
        Self { id: StreamId(id), priority: 0, non_blocking: false, device: 0, recorded_as: None }
    }

    /// Sets the priority.
    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Frees the stream from the legacy default stream.
    pub fn non_blocking(self) -> Self {
        Self { non_blocking: true, ..self }
    }

    /// Puts the stream on another GPU.
    pub fn on_device(self, device: u32) -> Self {
        Self { device, ..self }
    }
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

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
