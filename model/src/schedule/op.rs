use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Kernel, Memset, StreamId, Transfer, entry::Entry};
use crate::Time;

/// One step of a host thread.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Entry", into = "Entry")]
#[non_exhaustive]
pub enum Op {
    /// Copies memory.
    Copy(Transfer),
    /// Launches a kernel.
    Kernel(Kernel),
    /// Fills device memory.
    Memset(Memset),
    /// Marks the work issued to a stream so far.
    #[non_exhaustive]
    Record {
        /// The stream that is marked.
        stream: StreamId,
        /// The event's name.
        event: String,
    },
    /// Holds a stream's later work for the latest record of an event, if there is one yet.
    #[non_exhaustive]
    Wait {
        /// The stream that waits.
        stream: StreamId,
        /// The event's name.
        event: String,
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
    #[non_exhaustive]
    Repeat {
        /// How many times.
        count: u64,
        /// The calls.
        ops: Vec<Op>,
    },
    /// Launches, with one call, work that was captured and instantiated beforehand.
    ///
    /// Other streams inside are branches, which start with the graph and are joined at its end.
    #[non_exhaustive]
    Graph {
        /// The stream that orders the graph as a whole.
        stream: StreamId,
        /// The captured calls.
        ops: Vec<Op>,
    },
}

/// What a host thread waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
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
        Self::Record { stream: StreamId(stream), event: event.into() }
    }

    /// An [`Op::Wait`].
    pub fn wait(stream: u32, event: impl Into<String>) -> Self {
        Self::Wait { stream: StreamId(stream), event: event.into() }
    }

    /// An [`Op::Sync`] on one stream.
    pub fn sync_stream(stream: u32) -> Self {
        Self::Sync(SyncTarget::Stream(StreamId(stream)))
    }

    /// An [`Op::Repeat`].
    pub fn repeat(count: u64, ops: impl IntoIterator<Item = Op>) -> Self {
        Self::Repeat { count, ops: ops.into_iter().collect() }
    }

    /// An [`Op::Graph`].
    pub fn graph(stream: u32, ops: impl IntoIterator<Item = Op>) -> Self {
        Self::Graph { stream: StreamId(stream), ops: ops.into_iter().collect() }
    }

    /// The stream that the operation names, if any.
    pub fn stream(&self) -> Option<StreamId> {
        match self {
            Self::Copy(Transfer { stream, .. })
            | Self::Kernel(Kernel { stream, .. })
            | Self::Memset(Memset { stream, .. })
            | Self::Record { stream, .. }
            | Self::Wait { stream, .. }
            | Self::Graph { stream, .. }
            | Self::Sync(SyncTarget::Stream(stream)) => Some(*stream),
            _ => None,
        }
    }

    /// The stream that the operation names, to be changed.
    #[doc(hidden)]
    pub fn stream_mut(&mut self) -> Option<&mut StreamId> {
        match self {
            Self::Copy(Transfer { stream, .. })
            | Self::Kernel(Kernel { stream, .. })
            | Self::Memset(Memset { stream, .. })
            | Self::Record { stream, .. }
            | Self::Wait { stream, .. }
            | Self::Graph { stream, .. }
            | Self::Sync(SyncTarget::Stream(stream)) => Some(stream),
            _ => None,
        }
    }

    /// Whether this is a copy, a kernel or a memset.
    #[doc(hidden)]
    pub fn is_device_work(&self) -> bool {
        matches!(self, Self::Copy(_) | Self::Kernel(_) | Self::Memset(_))
    }

    /// The buffers that the operation reads.
    pub fn reads(&self) -> &[Access] {
        match self {
            Self::Copy(Transfer { reads, .. }) | Self::Kernel(Kernel { reads, .. }) => reads,
            _ => &[],
        }
    }

    /// The buffers that the operation writes.
    pub fn writes(&self) -> &[Access] {
        match self {
            Self::Copy(Transfer { writes, .. })
            | Self::Kernel(Kernel { writes, .. })
            | Self::Memset(Memset { writes, .. }) => writes,
            _ => &[],
        }
    }

    /// The operations inside a repeat or a graph.
    pub fn body(&self) -> &[Op] {
        match self {
            Self::Repeat { ops, .. } | Self::Graph { ops, .. } => ops,
            _ => &[],
        }
    }

    /// The number of [sites](super::Site) that the operation takes: its own and those inside it.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        1 + self.body().iter().map(Self::size).sum::<usize>()
    }

    /// The operations inside a repeat or a graph, to be changed.
    pub(crate) fn body_mut(&mut self) -> Option<&mut Vec<Op>> {
        match self {
            Self::Repeat { ops, .. } | Self::Graph { ops, .. } => Some(ops),
            _ => None,
        }
    }
}

/// A short label: the operation's name if it has one, or else what it does.
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy(Transfer { name: Some(name), .. })
            | Self::Kernel(Kernel { name: Some(name), .. })
            | Self::Memset(Memset { name: Some(name), .. }) => f.write_str(name),
            Self::Copy(copy) => {
                let pageable = if copy.is_pageable() { "pageable " } else { "" };
                write!(f, "{pageable}{} copy of {}", copy.direction, copy.bytes)
            }
            Self::Kernel(_) => f.write_str("kernel"),
            Self::Memset(memset) => write!(f, "memset of {}", memset.bytes),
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
