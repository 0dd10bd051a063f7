//! Reads and writes an operation as it stands in a file.
//!
//! One flat record serves every kind of operation, because a tagged enum would make serde buffer
//! the input and lose the place of each error.

use std::{borrow::Cow, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{
    buffer::Access,
    buffer_call::{BufferAction, BufferCall},
    copy::{Arrangement, Direction, Memory, Memset, Transfer},
    is_default,
    kernel::{Kernel, Work},
    op::{Op, SyncTarget},
    origin::Origin,
    stream::StreamId,
};
use crate::{
    Action, Attention, Bytes, Collective, CollectiveKind, Convolution, DeviceOp, KernelClass,
    Product, Reader, Shape, Time, Timed,
};

crate::keywords! {
    /// The kind of an operation.
    #[derive(Default)]
    enum Kind as "op" {
        /// Copies `bytes` in a `direction`.
        #[default]
        Copy,
        /// Runs for a `time`, as `blocks` of `threads`, or for what its work costs.
        Kernel,
        /// Exchanges `bytes` among `gpus`, in a way that `kind` names.
        Collective,
        /// Fills `bytes`.
        Memset,
        /// Records an `event`.
        Record,
        /// Makes its stream wait for the latest record of an `event`, if there is one yet.
        Wait,
        /// Makes the host wait for a `stream`, an `event`, a `device` or everything.
        Sync,
        /// Computes on the host for a `time`.
        Host,
        /// Raises the semaphore `name`, between host threads.
        Signal,
        /// Waits for that semaphore, and lowers it.
        Await,
        /// Runs its `ops` `count` times.
        Repeat,
        /// Launches its `ops` with one call. Other streams inside it are branches.
        Graph,
        /// Allocates a `buffer`. With a `stream`, it is `cudaMallocAsync`.
        Allocate,
        /// Frees one. Without a `stream`, it first waits for all GPUs.
        Free,
        /// Pins a pageable `buffer`.
        Pin,
        /// Unpins one, after waiting for all GPUs.
        Unpin,
        /// Runs a host function for a `time`, while its stream waits.
        Callback,
        /// Holds its stream for a `time` that a trace does not explain.
        Unexplained,
    }
}

macro_rules! entry {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)+) => {
        /// One step of a host thread.
        #[derive(Default, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, expecting = "an operation, such as { op = \"sync\" }")]
        struct Entry<K = Kind> {
            op: K,
            $($(#[$doc])* #[serde(skip_serializing_if = "Option::is_none")] $field: Option<$type>,)+
        }

        impl Entry<Option<Kind>> {
            fn or_kernel(self) -> Entry {
                Entry { op: self.op.unwrap_or(Kind::Kernel), $($field: self.$field,)+ }
            }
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
    /// Its stream. Left out, it is 0, the legacy default stream.
    stream: StreamId,
    /// A label for work in a stream; the semaphore of a `signal` or `await`.
    name: Arc<str>,
    /// Which way a copy goes.
    direction: Direction,
    /// The size of a copy or memset; the whole buffer of a collective, as nccl-tests counts it.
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
    /// Who wants the result of a copy to the host.
    reader: Reader,
    /// The destination GPU of a `d2d` copy between GPUs.
    to_device: u32,
    /// What a collective does.
    kind: CollectiveKind,
    /// The members of a collective, in the schedule or not.
    gpus: u32,
    /// The group of a collective. Those of one group meet in the order of their issue.
    group: Arc<str>,
    /// How long a collective waited for members that are not in the schedule.
    waiting: Time,
    /// The SMs that a collective holds.
    sms: u32,
    /// Whether a collective crosses a network, so that it keeps its `time` on any machine.
    across_hosts: bool,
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
    /// Whether a kernel competes with others for memory and SMs, and is no stand-in.
    real: bool,
    /// What kind of work a kernel does. Left out, that is told from its name and its operator.
    class: Arc<KernelClass>,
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
    /// The matrix product that a kernel computes. With no `time`, it is costed on the profile.
    product: Box<Product>,
    /// The same for fused attention.
    attention: Box<Attention>,
    /// The same for a convolution.
    convolution: Box<Convolution>,
    /// A kernel's floating-point operations, which tell what bounds it on another GPU.
    operations: u64,
    /// The size of a kernel's inputs and outputs, which tells the same. With no `time`, it is a loop over them.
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

impl<'de> Deserialize<'de> for Op {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <Entry>::deserialize(input)?.into_op().map_err(de::Error::custom)
    }
}

impl Serialize for Op {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let entry = Entry::of(self.action.clone());
        Entry { stream: self.stream(), origin: self.origin.clone(), ..entry }.serialize(out)
    }
}

impl JsonSchema for Op {
    fn schema_name() -> Cow<'static, str> {
        "Op".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        <Entry>::json_schema(generator)
    }
}

/// An operation in a list of kernels, where `op` may be left out.
#[derive(JsonSchema)]
#[schemars(transparent)]
pub struct KernelUnlessSaid(#[schemars(with = "Entry<Option<Kind>>")] Op);

impl<'de> Deserialize<'de> for KernelUnlessSaid {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let entry = Entry::<Option<Kind>>::deserialize(input)?.or_kernel();
        entry.into_op().map(Self).map_err(de::Error::custom)
    }
}

/// Reads a list of those.
pub fn kernels_unless_said<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Op>, D::Error> {
    Ok(Vec::deserialize(input)?.into_iter().map(|KernelUnlessSaid(op)| op).collect())
}

macro_rules! required {
    ($entry:ident.$field:ident) => {
        $entry
            .$field
            .take()
            .ok_or_else(|| format!("a `{}` needs the field `{}`", $entry.op, stringify!($field)))?
    };
}

/// A field that may be left out.
fn take<T: Default>(field: &mut Option<T>) -> T {
    field.take().unwrap_or_default()
}

impl Entry {
    fn into_op(mut self) -> Result<Op, String> {
        let op = self.take_op()?.with_origin(self.origin.take());
        match self.leftover() {
            Some(field) => Err(format!("the field `{field}` does not belong to a `{}`", self.op)),
            None => Ok(op),
        }
    }

    fn take_op(&mut self) -> Result<Op, String> {
        Ok(match self.op {
            Kind::Copy => Op::from(Transfer {
                stream: take(&mut self.stream),
                direction: required!(self.direction),
                bytes: required!(self.bytes),
                arrangement: self.take_arrangement()?,
                memory: take(&mut self.memory),
                blocking: take(&mut self.blocking),
                reader: take(&mut self.reader),
                to_device: self.to_device.take(),
                name: self.name.take(),
                reads: trimmed(&mut self.reads),
                writes: trimmed(&mut self.writes),
            }),
            Kind::Kernel => self.take_kernel()?.into(),
            Kind::Collective => Op::from(Collective {
                stream: take(&mut self.stream),
                kind: self.kind.take(),
                bytes: self.bytes.take(),
                gpus: self.gpus.take(),
                group: self.group.take(),
                time: self.time.take(),
                waiting: take(&mut self.waiting),
                sms: self.sms.take(),
                across_hosts: take(&mut self.across_hosts),
                name: self.name.take(),
                reads: trimmed(&mut self.reads),
                writes: trimmed(&mut self.writes),
            }),
            Kind::Memset => Op::from(Memset {
                stream: take(&mut self.stream),
                bytes: required!(self.bytes),
                name: self.name.take(),
                reads: Vec::new(),
                writes: trimmed(&mut self.writes),
            }),
            Kind::Callback => DeviceOp::Callback(self.take_timed()?).into(),
            Kind::Unexplained => DeviceOp::Unexplained(self.take_timed()?).into(),
            Kind::Allocate => self.take_buffer_call(BufferAction::Allocate, true)?,
            Kind::Free => self.take_buffer_call(BufferAction::Free, true)?,
            Kind::Pin => self.take_buffer_call(BufferAction::Pin, false)?,
            Kind::Unpin => self.take_buffer_call(BufferAction::Unpin, false)?,
            Kind::Record => Op::record(take(&mut self.stream).0, required!(self.event)),
            Kind::Wait => Op::wait(take(&mut self.stream).0, required!(self.event)),
            Kind::Sync => Op::sync(self.take_target()?),
            Kind::Host => Op::host(required!(self.time)),
            Kind::Signal => Action::Signal(required!(self.name).to_string()).into(),
            Kind::Await => Action::Await(required!(self.name).to_string()).into(),
            Kind::Repeat => Op::repeat(required!(self.count), required!(self.ops)),
            Kind::Graph => Op::graph(take(&mut self.stream).0, required!(self.ops)),
        })
    }

    fn take_kernel(&mut self) -> Result<Kernel, String> {
        let shape = self.take_shape()?;
        let can_be_costed = shape.is_some() || self.operand_bytes.is_some();
        Ok(Kernel {
            stream: take(&mut self.stream),
            work: self.take_work(can_be_costed)?,
            shape: shape.map(Arc::new),
            shared_memory: take(&mut self.shared_memory),
            registers: take(&mut self.registers),
            arguments: take(&mut self.arguments),
            host_read: take(&mut self.host_read),
            host_write: take(&mut self.host_write),
            device_bytes: take(&mut self.device_bytes),
            operations: take(&mut self.operations),
            operand_bytes: take(&mut self.operand_bytes),
            real: take(&mut self.real),
            class: self.class.take(),
            name: self.name.take(),
            reads: trimmed(&mut self.reads),
            writes: trimmed(&mut self.writes),
        })
    }

    fn take_timed(&mut self) -> Result<Timed, String> {
        Ok(Timed {
            stream: take(&mut self.stream),
            time: required!(self.time),
            name: self.name.take(),
            reads: trimmed(&mut self.reads),
            writes: trimmed(&mut self.writes),
        })
    }

    fn take_buffer_call(&mut self, action: BufferAction, has_stream: bool) -> Result<Op, String> {
        let (buffer, stream) = (required!(self.buffer), self.stream.take_if(|_| has_stream));
        Ok(BufferCall { action, buffer, stream, time: self.time.take() }.into())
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

    fn take_shape(&mut self) -> Result<Option<Shape>, &'static str> {
        match (self.product.take(), self.attention.take(), self.convolution.take()) {
            (None, None, None) => Ok(None),
            (Some(product), None, None) => Ok(Some(Shape::Product(*product))),
            (None, Some(attention), None) => Ok(Some(Shape::Attention(*attention))),
            (None, None, Some(convolution)) => Ok(Some(Shape::Convolution(*convolution))),
            _ => Err("a `kernel` takes only one of `product`, `attention` and `convolution`"),
        }
    }

    fn take_work(&mut self, can_be_costed: bool) -> Result<Work, &'static str> {
        let grid = match (self.blocks.take(), self.threads.take()) {
            (Some(blocks), Some(threads)) => Some((blocks, threads)),
            (None, None) => None,
            _ => return Err("a `kernel` needs `blocks` and `threads` together"),
        };
        let opaque = self.opaque.take().unwrap_or_default();
        match (grid, self.block_time.take(), self.time.take()) {
            (_, Some(_), Some(_)) => Err("a `kernel` takes `block_time` or `time`, not both"),
            (None, None, Some(time)) if opaque => Ok(Work::Opaque(time)),
            _ if opaque => Err("an opaque `kernel` takes `time` alone, without a grid"),
            (Some((blocks, threads)), Some(block_time), None) => {
                Ok(Work::Blocks { blocks, threads, block_time })
            }
            (Some((blocks, threads)), None, Some(time)) => Ok(Work::Grid { blocks, threads, time }),
            (None, None, Some(time)) => Ok(Work::Full(time)),
            (_, None, None) if can_be_costed => Ok(Work::Untimed { grid }),
            _ => Err(
                "a `kernel` needs `time`, or else `blocks`, `threads` and `block_time`, or what it does: `product`, `attention`, `convolution` or `operand_bytes`",
            ),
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

/// The way back, for all but the stream and the origin.
impl Entry {
    fn of(action: Action) -> Self {
        let of_kind = |op| Self { op, ..Self::default() };
        match action {
            Action::Issue(work) => Self {
                name: work.name().map(Arc::from),
                reads: given(work.reads().to_vec()),
                writes: given(work.writes().to_vec()),
                ..Self::of_work(&work)
            },
            Action::Manage(BufferCall { action, buffer, time, .. }) => {
                let op = match action {
                    BufferAction::Allocate => Kind::Allocate,
                    BufferAction::Free => Kind::Free,
                    BufferAction::Pin => Kind::Pin,
                    BufferAction::Unpin => Kind::Unpin,
                };
                Self { buffer: Some(buffer), time, ..of_kind(op) }
            }
            Action::Record { event, .. } => Self { event: Some(event), ..of_kind(Kind::Record) },
            Action::Wait { event, .. } => Self { event: Some(event), ..of_kind(Kind::Wait) },
            Action::Sync(SyncTarget::Event(event)) => {
                Self { event: Some(event), ..of_kind(Kind::Sync) }
            }
            Action::Sync(SyncTarget::Device(gpu)) => {
                Self { device: Some(gpu), ..of_kind(Kind::Sync) }
            }
            Action::Sync(SyncTarget::All | SyncTarget::Stream(_)) => of_kind(Kind::Sync),
            Action::Compute(time) => Self { time: Some(time), ..of_kind(Kind::Host) },
            Action::Signal(name) => Self { name: Some(name.into()), ..of_kind(Kind::Signal) },
            Action::Await(name) => Self { name: Some(name.into()), ..of_kind(Kind::Await) },
            Action::Repeat { count, ops } => {
                Self { count: Some(count), ops: Some(ops), ..of_kind(Kind::Repeat) }
            }
            Action::Graph { ops, .. } => Self { ops: Some(ops), ..of_kind(Kind::Graph) },
        }
    }

    fn of_work(work: &DeviceOp) -> Self {
        let timed = |op, work: &Timed| Self { op, time: Some(work.time), ..Self::default() };
        match work {
            DeviceOp::Copy(copy) => Self::of_copy(copy),
            DeviceOp::Kernel(kernel) => Self::of_kernel(kernel),
            DeviceOp::Collective(collective) => Self {
                op: Kind::Collective,
                kind: collective.kind,
                bytes: collective.bytes,
                gpus: collective.gpus,
                group: collective.group.clone(),
                time: collective.time,
                waiting: given(collective.waiting),
                sms: collective.sms,
                across_hosts: given(collective.across_hosts),
                ..Self::default()
            },
            DeviceOp::Memset(memset) => {
                Self { op: Kind::Memset, bytes: Some(memset.bytes), ..Self::default() }
            }
            DeviceOp::Callback(work) => timed(Kind::Callback, work),
            DeviceOp::Unexplained(work) => timed(Kind::Unexplained, work),
        }
    }

    fn of_copy(copy: &Transfer) -> Self {
        let (rows, pitch, pieces) = match copy.arrangement {
            Arrangement::Contiguous => (None, None, None),
            Arrangement::Strided { rows, pitch } => (Some(rows), Some(pitch), None),
            Arrangement::Batched(pieces) => (None, None, Some(pieces)),
        };
        Self {
            op: Kind::Copy,
            direction: Some(copy.direction),
            bytes: Some(copy.bytes),
            rows,
            pitch,
            pieces,
            memory: given(copy.memory),
            blocking: given(copy.blocking),
            reader: given(copy.reader),
            to_device: copy.to_device,
            ..Self::default()
        }
    }

    fn of_kernel(kernel: &Kernel) -> Self {
        let (blocks, threads) = kernel.work.grid().unzip();
        let (block_time, time) = match kernel.work {
            Work::Blocks { block_time, .. } => (Some(block_time), None),
            Work::Grid { time, .. } | Work::Full(time) | Work::Opaque(time) => (None, Some(time)),
            Work::Untimed { .. } => (None, None),
        };
        let shaped = match kernel.shape.as_deref() {
            None => Self::default(),
            Some(&Shape::Product(it)) => Self { product: Some(it.into()), ..Self::default() },
            Some(&Shape::Attention(it)) => Self { attention: Some(it.into()), ..Self::default() },
            Some(&Shape::Convolution(it)) => {
                Self { convolution: Some(it.into()), ..Self::default() }
            }
        };
        Self {
            op: Kind::Kernel,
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
            class: kernel.class.clone(),
            ..shaped
        }
    }
}

/// The parser leaves room for four, which is most of a large schedule's memory.
fn trimmed(field: &mut Option<Vec<Access>>) -> Vec<Access> {
    take(field).into_boxed_slice().into_vec()
}

/// Defaults are left out of files.
fn given<T: Default + PartialEq>(value: T) -> Option<T> {
    (!is_default(&value)).then_some(value)
}
