use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Access, Arrangement, BufferCall, Callback, DeviceOp, Effect, Kernel, Memset, Origin, StreamId,
    Transfer, Unexplained, entry::Entry, short_name::short_name,
};
use crate::Time;

/// One step of a host thread.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Entry", into = "Entry")]
pub enum Op {
    /// Copies memory.
    Copy(Transfer),
    /// Launches a kernel.
    Kernel(Kernel),
    /// Fills device memory.
    Memset(Memset),
    /// Marks the work issued to a stream so far.
    Record {
        /// The stream that is marked.
        stream: StreamId,
        /// The event's name.
        event: String,
        /// Where in the program it comes from.
        origin: Option<Arc<Origin>>,
    },
    /// Holds a stream's later work for the latest record of an event, if there is one yet.
    Wait {
        /// The stream that waits.
        stream: StreamId,
        /// The event's name.
        event: String,
        /// Where in the program it comes from.
        origin: Option<Arc<Origin>>,
    },
    /// Blocks the host thread until work is done.
    Sync(SyncTarget),
    /// The host thread computes for this long.
    Host(Time),
    /// Lets one [`Op::Await`] of this name pass, as posting a semaphore does.
    Signal(String),
    /// Blocks the host thread until it can take one [`Op::Signal`] of this name.
    Await(String),
    /// Makes the same calls several times.
    Repeat {
        /// How many times.
        count: u64,
        /// The calls.
        ops: Vec<Op>,
        /// Where in the program it comes from.
        origin: Option<Arc<Origin>>,
    },
    /// Launches, with one call, work that was captured and instantiated beforehand.
    ///
    /// Other streams inside are branches, which start with the graph and are joined at its end.
    Graph {
        /// The stream that orders the graph as a whole.
        stream: StreamId,
        /// The captured calls.
        ops: Vec<Op>,
        /// Where in the program it comes from.
        origin: Option<Arc<Origin>>,
    },
    /// A [`Op::Sync`], [`Op::Host`], [`Op::Signal`] or [`Op::Await`] with its origin, for which these
    /// have no field. [`Schedule::walk`](super::Schedule::walk) and
    /// [`Schedule::edit`](super::Schedule::edit) show the operation itself.
    Attributed {
        /// The operation.
        op: Box<Op>,
        /// Where in the program it comes from.
        origin: Arc<Origin>,
    },
    /// Runs a host function in a stream.
    Callback(Callback),
    /// Allocates, frees, pins or unpins a buffer.
    Buffer(BufferCall),
    /// Holds a stream for a time that a trace shows and does not explain.
    Unexplained(Unexplained),
}

/// What a host thread waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SyncTarget {
    /// All work issued so far, on every GPU.
    All,
    /// The work issued so far to one GPU.
    Device(u32),
    /// The work issued so far to one stream.
    Stream(StreamId),
    /// The latest record of an event.
    Event(String),
}

impl Op {
    /// An [`Op::Record`].
    pub fn record(stream: u32, event: impl Into<String>) -> Self {
        Self::Record { stream: StreamId(stream), event: event.into(), origin: None }
    }

    /// An [`Op::Wait`].
    pub fn wait(stream: u32, event: impl Into<String>) -> Self {
        Self::Wait { stream: StreamId(stream), event: event.into(), origin: None }
    }

    /// An [`Op::Sync`] on one stream.
    pub fn sync_stream(stream: u32) -> Self {
        Self::Sync(SyncTarget::Stream(StreamId(stream)))
    }

    /// An [`Op::Repeat`].
    pub fn repeat(count: u64, ops: impl IntoIterator<Item = Op>) -> Self {
        Self::Repeat { count, ops: ops.into_iter().collect(), origin: None }
    }

    /// An [`Op::Graph`].
    pub fn graph(stream: u32, ops: impl IntoIterator<Item = Op>) -> Self {
        Self::Graph { stream: StreamId(stream), ops: ops.into_iter().collect(), origin: None }
    }

    /// The stream that the operation names, if any.
    pub fn stream(&self) -> Option<StreamId> {
        Effect::of(self).stream()
    }

    /// The buffers that the operation reads.
    pub fn reads(&self) -> &[Access] {
        DeviceOp::of(self).map_or(&[], DeviceOp::reads)
    }

    /// The buffers that the operation writes.
    pub fn writes(&self) -> &[Access] {
        DeviceOp::of(self).map_or(&[], DeviceOp::writes)
    }

    /// The operations inside a repeat or a graph.
    pub fn body(&self) -> &[Op] {
        Effect::of(self).body()
    }

    /// Where in the program the operation comes from, if that is known.
    pub fn origin(&self) -> Option<&Arc<Origin>> {
        match self {
            Self::Copy(Transfer { origin, .. })
            | Self::Kernel(Kernel { origin, .. })
            | Self::Memset(Memset { origin, .. })
            | Self::Callback(Callback { origin, .. })
            | Self::Buffer(BufferCall { origin, .. })
            | Self::Unexplained(Unexplained { origin, .. })
            | Self::Record { origin, .. }
            | Self::Wait { origin, .. }
            | Self::Repeat { origin, .. }
            | Self::Graph { origin, .. } => origin.as_ref(),
            Self::Attributed { origin, .. } => Some(origin),
            Self::Sync(_) | Self::Host(_) | Self::Signal(_) | Self::Await(_) => None,
        }
    }

    /// The same operation with this origin, or with none.
    pub fn with_origin(mut self, new: Option<Arc<Origin>>) -> Self {
        match &mut self {
            Self::Copy(Transfer { origin, .. })
            | Self::Kernel(Kernel { origin, .. })
            | Self::Memset(Memset { origin, .. })
            | Self::Callback(Callback { origin, .. })
            | Self::Buffer(BufferCall { origin, .. })
            | Self::Unexplained(Unexplained { origin, .. })
            | Self::Record { origin, .. }
            | Self::Wait { origin, .. }
            | Self::Repeat { origin, .. }
            | Self::Graph { origin, .. } => *origin = new,
            Self::Attributed { op, .. } => return op.take().with_origin(new),
            Self::Sync(_) | Self::Host(_) | Self::Signal(_) | Self::Await(_) => {
                if let Some(origin) = new {
                    return Self::Attributed { op: Box::new(self), origin };
                }
            }
        }
        self
    }

    /// The operation inside an [`Op::Attributed`], or else this one.
    pub(crate) fn bare(&self) -> &Self {
        if let Self::Attributed { op, .. } = self { op.bare() } else { self }
    }

    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Host(Time::ZERO))
    }
}

/// The stream that `op` names, to be changed.
pub fn stream_mut(op: &mut Op) -> Option<&mut StreamId> {
    match op {
        Op::Copy(Transfer { stream, .. })
        | Op::Kernel(Kernel { stream, .. })
        | Op::Memset(Memset { stream, .. })
        | Op::Callback(Callback { stream, .. })
        | Op::Unexplained(Unexplained { stream, .. })
        | Op::Record { stream, .. }
        | Op::Wait { stream, .. }
        | Op::Graph { stream, .. }
        | Op::Sync(SyncTarget::Stream(stream)) => Some(stream),
        Op::Buffer(call) => call.stream.as_mut(),
        Op::Attributed { op, .. } => stream_mut(op),
        Op::Sync(_) | Op::Host(_) | Op::Signal(_) | Op::Await(_) | Op::Repeat { .. } => None,
    }
}

/// The buffers that `op` reads and writes, to be changed.
pub fn accesses_mut(op: &mut Op) -> impl Iterator<Item = &mut Access> {
    let (reads, writes): (&mut [Access], &mut [Access]) = match op {
        Op::Copy(Transfer { reads, writes, .. })
        | Op::Kernel(Kernel { reads, writes, .. })
        | Op::Callback(Callback { reads, writes, .. }) => (reads, writes),
        Op::Memset(Memset { writes, .. }) => (&mut [], writes),
        Op::Record { .. }
        | Op::Wait { .. }
        | Op::Sync(_)
        | Op::Host(_)
        | Op::Signal(_)
        | Op::Await(_)
        | Op::Repeat { .. }
        | Op::Graph { .. }
        | Op::Attributed { .. }
        | Op::Buffer(_)
        | Op::Unexplained(_) => (&mut [], &mut []),
    };
    reads.iter_mut().chain(writes)
}

/// A short label: the operation's name, shortened if it is long, or else what it does.
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = DeviceOp::of(self).and_then(DeviceOp::name) {
            return f.write_str(&short_name(name));
        }
        match self {
            Self::Copy(copy) => {
                let pageable = if copy.is_pageable() { "pageable " } else { "" };
                write!(f, "{pageable}{} copy of {}", copy.direction, copy.bytes)?;
                match copy.arrangement {
                    Arrangement::Contiguous => Ok(()),
                    Arrangement::Strided { rows, .. } => write!(f, " in {rows} rows"),
                    Arrangement::Batched(pieces) => write!(f, " in {pieces} pieces"),
                }
            }
            Self::Kernel(_) => f.write_str("kernel"),
            Self::Memset(memset) => write!(f, "memset of {}", memset.bytes),
            Self::Callback(_) => f.write_str("callback"),
            Self::Unexplained(_) => f.write_str("unexplained"),
            Self::Buffer(call) => write!(f, "{} {}", call.action, call.buffer),
            Self::Record { event, .. } => write!(f, "record {event}"),
            Self::Wait { event, .. } => write!(f, "wait for {event}"),
            Self::Sync(SyncTarget::All | SyncTarget::Device(_)) => f.write_str("device sync"),
            Self::Sync(SyncTarget::Stream(_)) => f.write_str("stream sync"),
            Self::Sync(SyncTarget::Event(event)) => write!(f, "sync on {event}"),
            Self::Host(_) => f.write_str("host work"),
            Self::Signal(name) => write!(f, "signal {name}"),
            Self::Await(name) => write!(f, "await {name}"),
            Self::Repeat { count, .. } => write!(f, "repeat {count} times"),
            Self::Graph { .. } => f.write_str("graph launch"),
            Self::Attributed { op, .. } => op.fmt(f),
        }
    }
}

impl From<Transfer> for Op {
    fn from(copy: Transfer) -> Self {
        Self::Copy(copy)
    }
}

impl From<Kernel> for Op {
    fn from(kernel: Kernel) -> Self {
        Self::Kernel(kernel)
    }
}

impl From<Memset> for Op {
    fn from(memset: Memset) -> Self {
        Self::Memset(memset)
    }
}

impl From<Callback> for Op {
    fn from(callback: Callback) -> Self {
        Self::Callback(callback)
    }
}

impl From<BufferCall> for Op {
    fn from(call: BufferCall) -> Self {
        Self::Buffer(call)
    }
}

impl From<Unexplained> for Op {
    fn from(unexplained: Unexplained) -> Self {
        Self::Unexplained(unexplained)
    }
}
