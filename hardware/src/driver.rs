//! The back end asks only these few things of a GPU driver.

use std::panic::RefUnwindSafe;

use lanecast_model::{Arrangement, Bytes, Product, Time};

use crate::{device::Device, error::Error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StreamHandle(pub(crate) usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EventHandle(pub(crate) usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GraphHandle(pub(crate) usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FunctionHandle(pub(crate) usize);

impl StreamHandle {
    /// The legacy default stream of the current GPU.
    pub(crate) const DEFAULT: Self = Self(0);
}

/// A place in the unified address space.
pub(crate) type Address = u64;

/// Memory that the driver allocates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Space {
    /// On the current GPU.
    Device,
    /// Page-locked, and within reach of every GPU.
    Pinned,
}

/// What has to be given back to the driver.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Resource {
    Stream(StreamHandle),
    Event(EventHandle),
    Graph(GraphHandle),
    Memory(Space, Address),
    /// Pageable memory that has been pinned.
    Registration(Address),
}

/// A kernel with its grid, ready to launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Launch {
    pub(crate) function: FunctionHandle,
    pub(crate) blocks: u32,
    pub(crate) threads: u32,
    pub(crate) shared_memory: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arguments {
    /// The fields of `StandIn` in `stand_in.cu`. Any padding after them is the driver's to supply.
    StandIn([u64; 7]),
    /// The input, the output and the number of words, as in `real.cu`.
    Real([u64; 3]),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CopyKind {
    ToDevice,
    ToHost,
    WithinDevice,
    Peer { from_gpu: u32, to_gpu: u32 },
}

/// The pieces of a batch start this many of their lengths apart, so the driver cannot join them.
pub(crate) const PIECE_SPACING: u64 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Copying {
    pub(crate) kind: CopyKind,
    pub(crate) from: Address,
    pub(crate) to: Address,
    pub(crate) bytes: u64,
    pub(crate) arrangement: Arrangement,
}

/// How much memory a copy spans on the host, and how much on a GPU.
pub(crate) fn extents(bytes: Bytes, arrangement: Arrangement) -> [Bytes; 2] {
    match arrangement {
        Arrangement::Strided { rows, pitch, .. } => [pitch * rows, bytes],
        Arrangement::Batched(_) => [bytes * PIECE_SPACING; 2],
        Arrangement::Contiguous => [bytes; 2],
    }
}

/// The scratch memory that NVIDIA advises for cuBLAS on its largest GPUs.
pub(crate) const WORKSPACE_BYTES: u64 = 32 << 20;

/// One product as a linear layer has it, with both factors' rows along `k`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Multiplying {
    pub(crate) product: Product,
    pub(crate) left: Address,
    pub(crate) right: Address,
    pub(crate) result: Address,
    pub(crate) workspace: Address,
}

/// What goes into a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Command {
    Copy(Copying),
    Fill {
        start: Address,
        value: u8,
        bytes: u64,
    },
    Launch(Launch, Arguments),
    Record(EventHandle),
    Wait(EventHandle),
    Graph(GraphHandle),
    /// A host function that computes for this long.
    Callback(Time),
    /// Gives device memory back to the GPU's pool.
    Free(Address),
}

/// What the calling thread can wait for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Awaited {
    Stream(StreamHandle),
    Event(EventHandle),
    /// All work on the current GPU.
    Gpu,
}

/// Calls go to the GPU that their thread last bound.
///
/// Callers pass only handles that this driver made and that are not released, and only addresses
/// within memory that stays allocated until the work on it has ended. The types in `handles` and
/// `memory` see to that, and the tests' driver checks it.
pub(crate) trait Driver: Send + Sync + RefUnwindSafe {
    fn gpu_count(&self) -> u32;
    /// Creates the GPU's context, and loads the kernels into it.
    fn open(&self, gpu: u32) -> Result<Device, Error>;
    fn bind(&self, gpu: u32) -> Result<(), Error>;
    /// Lets `gpu`, which is current, reach the memory of `peer`, if the machine allows that.
    fn enable_peer_access(&self, gpu: u32, peer: u32) -> Result<(), Error>;
    fn free_memory(&self) -> Result<Bytes, Error>;
    /// A kernel of the current GPU, `gpu`, that may ask for this much shared memory.
    fn function(&self, gpu: u32, name: &str, shared_memory: Bytes)
    -> Result<FunctionHandle, Error>;

    fn allocate(&self, space: Space, bytes: u64) -> Result<Address, Error>;
    /// Takes device memory from the pool of the stream's GPU, in the stream's order.
    fn allocate_in(&self, stream: StreamHandle, bytes: u64) -> Result<Address, Error>;
    fn register(&self, start: Address, bytes: u64) -> Result<(), Error>;
    /// Shows `visit` pinned memory that no GPU is using.
    fn visit_pinned(&self, start: Address, words: usize, visit: &mut dyn FnMut(&mut [u32]));
    /// The driver clamps `priority` to the range that the GPU has.
    fn create_stream(&self, non_blocking: bool, priority: i32) -> Result<StreamHandle, Error>;
    fn create_event(&self, with_timing: bool) -> Result<EventHandle, Error>;
    fn release(&self, resource: Resource);

    fn enqueue(&self, stream: StreamHandle, command: Command) -> Result<(), Error>;
    /// Has cuBLAS compute a product on the first GPU, in FP64, FP32, FP16 or BF16.
    fn multiply(&self, stream: StreamHandle, work: Multiplying) -> Result<(), Error>;
    fn wait_for(&self, awaited: Awaited) -> Result<(), Error>;
    /// Negative if `end` completed first.
    fn micros_between(&self, start: EventHandle, end: EventHandle) -> Result<f64, Error>;

    fn begin_capture(&self, stream: StreamHandle) -> Result<(), Error>;
    /// Ends the capture, and instantiates what was captured.
    fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle, Error>;
}
