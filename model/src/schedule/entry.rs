//! An operation as it stands in a file.
//!
//! One flat record serves every kind of operation, because a tagged enum would make serde buffer
//! the input and lose the place of each error.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::{
    Access, Arrangement, BufferAction, BufferCall, Callback, Direction, Kernel, Memory, Memset, Op,
    Origin, StreamId, SyncTarget, Transfer, Unexplained, Work, is_default,
};
use crate::{Bytes, Time};

/// The kind of an operation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[derive(Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum Kind {
    #[default]
    Copy,
    Kernel,
    Memset,
    Record,
    Wait,
    Sync,
    Host,
    Signal,
    Await,
    Repeat,
    Graph,
    Allocate,
    Free,
    Pin,
    Unpin,
    Callback,
    Unexplained,
}

crate::read_as_keyword!(Kind, "op");

macro_rules! entry {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)+) => {
        /// One step of a host thread.
        #[derive(Default, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, expecting = "an operation, such as { op = \"sync\" }")]
        pub(super) struct Entry {
            op: Kind,
            $($(#[$doc])* #[serde(skip_serializing_if = "Option::is_none")] $field: Option<$type>,)+
        }

        impl Entry {
            /// A field that is still set after the operation has taken its own.
            fn leftover(&self) -> Option<&'static str> {
                $(if self.$field.is_some() { return Some(stringify!($field)); })+
                None
            }
        }
    };
}

entry! {
    /// The stream; 0, the legacy default stream, if left out.
    stream: StreamId,
    /// A label for work in a stream; the semaphore of a `signal` or `await`.
    name: Arc<str>,
    /// Which way a copy goes.
    direction: Direction,
    /// The size of a copy or memset.
    bytes: Bytes,
    /// The equal rows of a strided copy.
    rows: u64,
    /// From the start of one row to the start of the next, on the host.
    pitch: Bytes,
    /// The equal, scattered pieces of a batched copy.
    pieces: u64,
    /// The host memory of a copy.
    memory: Memory,
    /// Whether a copy call waits for the copy.
    blocking: bool,
    /// The destination GPU of a `d2d` copy between GPUs.
    to_device: u32,
    /// The blocks in a kernel's grid.
    blocks: u64,
    /// The threads in a block.
    threads: u32,
    /// How long one block holds its place on an SM.
    block_time: Time,
    /// How long it takes; for a kernel, alone on the GPU.
    time: Time,
    /// Whether a kernel takes its `time` whatever runs beside it.
    opaque: bool,
    /// Whether a kernel computes for real, so that other real kernels slow it down.
    real: bool,
    /// Shared memory for each block.
    shared_memory: Bytes,
    /// Registers for each thread.
    registers: u32,
    /// The number of 8-byte kernel arguments.
    arguments: u32,
    /// A kernel's zero-copy reads from host memory.
    host_read: Bytes,
    /// A kernel's zero-copy writes to host memory.
    host_write: Bytes,
    /// The device memory that a kernel reads plus writes.
    device_bytes: Bytes,
    /// A kernel's floating-point operations, which tell what bounds it on another GPU.
    operations: u64,
    /// The size of a kernel's inputs and outputs, which tells the same.
    operand_bytes: Bytes,
    /// The buffers that the operation reads.
    reads: Vec<Access>,
    /// The buffers that the operation writes.
    writes: Vec<Access>,
    /// The buffer that is allocated, freed, pinned or unpinned.
    buffer: String,
    /// The name of an event.
    event: String,
    /// The GPU that a `sync` waits for.
    device: u32,
    /// How many times a `repeat` runs.
    count: u64,
    /// Where in the program the operation comes from.
    origin: Arc<Origin>,
    /// The operations of a `repeat` or `graph`.
    ops: Vec<Op>,
}

impl TryFrom<Entry> for Op {
    type Error = String;

    fn try_from(mut entry: Entry) -> Result<Self, String> {
        let op = entry.take_op()?.with_origin(entry.origin.take());
        match entry.leftover() {
            Some(field) => Err(format!("the field `{field}` does not belong to a `{}`", entry.op)),
            None => Ok(op),
        }
    }
}

impl Entry {
    fn take_op(&mut self) -> Result<Op, String> {
        macro_rules! required {
            ($field:ident) => {
                self.$field.take().ok_or_else(|| {
                    format!("a `{}` needs the field `{}`", self.op, stringify!($field))
                })?
            };
        }
        macro_rules! optional {
            ($field:ident) => {
                self.$field.take().unwrap_or_default()
            };
        }
        macro_rules! buffer_call {
            ($action:ident, $stream:expr) => {
                Op::Buffer(BufferCall {
                    action: BufferAction::$action,
                    buffer: required!(buffer),
                    stream: $stream,
                    time: self.time.take(),
                    origin: None,
                })
            };
        }
        Ok(match self.op {
            Kind::Copy => Op::Copy(Transfer {
                stream: optional!(stream),
                direction: required!(direction),
                bytes: required!(bytes),
                arrangement: self.take_arrangement()?,
                memory: optional!(memory),
                blocking: optional!(blocking),
                to_device: self.to_device.take(),
                name: self.name.take(),
                reads: trimmed(optional!(reads)),
                writes: trimmed(optional!(writes)),
                origin: None,
            }),
            Kind::Kernel => Op::Kernel(Kernel {
                stream: optional!(stream),
                work: self.take_work()?,
                shared_memory: optional!(shared_memory),
                registers: optional!(registers),
                arguments: optional!(arguments),
                host_read: optional!(host_read),
                host_write: optional!(host_write),
                device_bytes: optional!(device_bytes),
                operations: optional!(operations),
                operand_bytes: optional!(operand_bytes),
                real: optional!(real),
                name: self.name.take(),
                reads: trimmed(optional!(reads)),
                writes: trimmed(optional!(writes)),
                origin: None,
            }),
            Kind::Memset => Op::Memset(Memset {
                stream: optional!(stream),
                bytes: required!(bytes),
                name: self.name.take(),
                writes: trimmed(optional!(writes)),
                origin: None,
            }),
            Kind::Callback => Op::Callback(Callback {
                stream: optional!(stream),
                time: required!(time),
                name: self.name.take(),
                reads: trimmed(optional!(reads)),
                writes: trimmed(optional!(writes)),
                origin: None,
            }),
            Kind::Unexplained => Op::Unexplained(Unexplained {
                stream: optional!(stream),
                time: required!(time),
                name: self.name.take(),
                origin: None,
            }),
            Kind::Allocate => buffer_call!(Allocate, self.stream.take()),
            Kind::Free => buffer_call!(Free, self.stream.take()),
            Kind::Pin => buffer_call!(Pin, None),
            Kind::Unpin => buffer_call!(Unpin, None),
            Kind::Record => {
                Op::Record { stream: optional!(stream), event: required!(event), origin: None }
            }
            Kind::Wait => {
                Op::Wait { stream: optional!(stream), event: required!(event), origin: None }
            }
            Kind::Sync => Op::Sync(self.take_target()?),
            Kind::Host => Op::Host(required!(time)),
            Kind::Signal => Op::Signal(required!(name).to_string()),
            Kind::Await => Op::Await(required!(name).to_string()),
            Kind::Repeat => {
                Op::Repeat { count: required!(count), ops: required!(ops), origin: None }
            }
            Kind::Graph => {
                Op::Graph { stream: optional!(stream), ops: required!(ops), origin: None }
            }
        })
    }

    fn take_arrangement(&mut self) -> Result<Arrangement, &'static str> {
        match (self.rows.take(), self.pitch.take(), self.pieces.take()) {
            (None, None, None) => Ok(Arrangement::Contiguous),
            (Some(rows), Some(pitch), None) => Ok(Arrangement::Strided { rows, pitch }),
            (None, None, Some(pieces)) => Ok(Arrangement::Batched(pieces)),
            (_, _, Some(_)) => Err("a `copy` takes `rows` and `pitch`, or `pieces`, not both"),
            (_, _, None) => Err("a `copy` needs `rows` and `pitch` together"),
        }
    }

    fn take_work(&mut self) -> Result<Work, &'static str> {
        let shape = match (self.blocks.take(), self.threads.take()) {
            (Some(blocks), Some(threads)) => Some((blocks, threads)),
            (None, None) => None,
            _ => return Err("a `kernel` needs `blocks` and `threads` together"),
        };
        let opaque = self.opaque.take().unwrap_or_default();
        match (shape, self.block_time.take(), self.time.take()) {
            (_, Some(_), Some(_)) => Err("a `kernel` takes `block_time` or `time`, not both"),
            (None, None, Some(time)) if opaque => Ok(Work::Opaque(time)),
            _ if opaque => Err("an opaque `kernel` takes `time` alone, without a grid"),
            (Some((blocks, threads)), Some(block_time), None) => {
                Ok(Work::Blocks { blocks, threads, block_time })
            }
            (Some((blocks, threads)), None, Some(time)) => Ok(Work::Grid { blocks, threads, time }),
            (None, None, Some(time)) => Ok(Work::Full(time)),
            _ => Err("a `kernel` needs `time`, or else `blocks`, `threads` and `block_time`"),
        }
    }

    fn take_target(&mut self) -> Result<SyncTarget, &'static str> {
        match (self.stream.take(), self.event.take(), self.device.take()) {
            (None, None, None) => Ok(SyncTarget::All),
            (Some(stream), None, None) => Ok(SyncTarget::Stream(stream)),
            (None, Some(event), None) => Ok(SyncTarget::Event(event)),
            (None, None, Some(device)) => Ok(SyncTarget::Device(device)),
            _ => Err("a `sync` takes only one of `stream`, `event` and `device`"),
        }
    }
}

impl From<Op> for Entry {
    fn from(op: Op) -> Self {
        let base = Self { stream: op.stream(), origin: op.origin().cloned(), ..Self::default() };
        match op {
            Op::Copy(copy) => Self::from(copy),
            Op::Callback(Callback { time, name, reads, writes, .. }) => Self {
                op: Kind::Callback,
                name,
                time: Some(time),
                reads: given(reads),
                writes: given(writes),
                ..base
            },
            Op::Unexplained(Unexplained { time, name, .. }) => {
                Self { op: Kind::Unexplained, name, time: Some(time), ..base }
            }
            Op::Buffer(BufferCall { action, buffer, time, .. }) => {
                let op = match action {
                    BufferAction::Allocate => Kind::Allocate,
                    BufferAction::Free => Kind::Free,
                    BufferAction::Pin => Kind::Pin,
                    BufferAction::Unpin => Kind::Unpin,
                };
                Self { op, buffer: Some(buffer), time, ..base }
            }
            Op::Kernel(kernel) => Self::from(kernel),
            Op::Attributed { op, origin } => Self { origin: Some(origin), ..Self::from(*op) },
            Op::Memset(Memset { bytes, name, writes, .. }) => {
                Self { op: Kind::Memset, name, bytes: Some(bytes), writes: given(writes), ..base }
            }
            Op::Record { event, .. } => Self { op: Kind::Record, event: Some(event), ..base },
            Op::Wait { event, .. } => Self { op: Kind::Wait, event: Some(event), ..base },
            Op::Sync(SyncTarget::Event(event)) => {
                Self { op: Kind::Sync, event: Some(event), ..base }
            }
            Op::Sync(SyncTarget::Device(gpu)) => Self { op: Kind::Sync, device: Some(gpu), ..base },
            Op::Sync(SyncTarget::All | SyncTarget::Stream(_)) => Self { op: Kind::Sync, ..base },
            Op::Host(time) => Self { op: Kind::Host, time: Some(time), ..base },
            Op::Signal(name) => Self { op: Kind::Signal, name: Some(name.into()), ..base },
            Op::Await(name) => Self { op: Kind::Await, name: Some(name.into()), ..base },
            Op::Repeat { count, ops, .. } => {
                Self { op: Kind::Repeat, count: Some(count), ops: Some(ops), ..base }
            }
            Op::Graph { ops, .. } => Self { op: Kind::Graph, ops: Some(ops), ..base },
        }
    }
}

impl From<Transfer> for Entry {
    fn from(copy: Transfer) -> Self {
        let (rows, pitch, pieces) = match copy.arrangement {
            Arrangement::Contiguous => (None, None, None),
            Arrangement::Strided { rows, pitch } => (Some(rows), Some(pitch), None),
            Arrangement::Batched(pieces) => (None, None, Some(pieces)),
        };
        Self {
            op: Kind::Copy,
            stream: Some(copy.stream),
            name: copy.name,
            direction: Some(copy.direction),
            bytes: Some(copy.bytes),
            rows,
            pitch,
            pieces,
            memory: given(copy.memory),
            blocking: given(copy.blocking),
            to_device: copy.to_device,
            reads: given(copy.reads),
            writes: given(copy.writes),
            origin: copy.origin,
            ..Self::default()
        }
    }
}

impl From<Kernel> for Entry {
    fn from(kernel: Kernel) -> Self {
        let (blocks, threads) = kernel.work.shape().unzip();
        let (block_time, time) = match kernel.work {
            Work::Blocks { block_time, .. } => (Some(block_time), None),
            Work::Grid { time, .. } | Work::Full(time) | Work::Opaque(time) => (None, Some(time)),
        };
        Self {
            op: Kind::Kernel,
            stream: Some(kernel.stream),
            name: kernel.name,
            blocks,
            threads,
            block_time,
            time,
            opaque: given(matches!(kernel.work, Work::Opaque(_))),
            shared_memory: given(kernel.shared_memory),
            registers: given(kernel.registers),
            arguments: given(kernel.arguments),
            host_read: given(kernel.host_read),
            host_write: given(kernel.host_write),
            device_bytes: given(kernel.device_bytes),
            operations: given(kernel.operations),
            operand_bytes: given(kernel.operand_bytes),
            real: given(kernel.real),
            reads: given(kernel.reads),
            writes: given(kernel.writes),
            origin: kernel.origin,
            ..Self::default()
        }
    }
}

/// The parser leaves room for four, which is most of a large schedule's memory.
fn trimmed(mut accesses: Vec<Access>) -> Vec<Access> {
    accesses.shrink_to_fit();
    accesses
}

/// Defaults are left out of files.
fn given<T: Default + PartialEq>(value: T) -> Option<T> {
    (!is_default(&value)).then_some(value)
}
