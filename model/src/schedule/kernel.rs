//! Describes a kernel by its grid, its time and its traffic.

use std::sync::Arc;

use super::{buffer::Access, stream::StreamId};
use crate::{Bytes, KernelClass, Shape, Time};

/// How long a kernel computes, and how much of the GPU it takes meanwhile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// A grid in which each block holds its place on an SM for `block_time`.
    Blocks {
        /// The blocks in the grid.
        blocks: u64,
        /// The threads in a block.
        threads: u32,
        /// How long one block holds its place.
        block_time: Time,
    },
    /// A grid that takes `time` when it has the GPU to itself.
    Grid {
        /// The blocks in the grid.
        blocks: u64,
        /// The threads in a block.
        threads: u32,
        /// The time of the whole kernel.
        time: Time,
    },
    /// A kernel that fills the GPU for this long.
    Full(Time),
    /// A kernel that takes this long whatever runs beside it.
    Opaque(Time),
    /// A kernel that takes what its shape, or else its `operand_bytes`, costs on the profile.
    Untimed {
        /// The blocks in its grid and the threads in a block. Without them it fills the GPU.
        grid: Option<(u64, u32)>,
    },
}

impl Work {
    /// The blocks in the grid and the threads in a block, if they are given.
    pub fn grid(self) -> Option<(u64, u32)> {
        match self {
            Self::Blocks { blocks, threads, .. } | Self::Grid { blocks, threads, .. } => {
                Some((blocks, threads))
            }
            Self::Untimed { grid } => grid,
            Self::Full(_) | Self::Opaque(_) => None,
        }
    }

    /// The time that is given, if any: of one block for [`Work::Blocks`], and otherwise of the kernel.
    pub fn time(self) -> Time {
        match self {
            Self::Blocks { block_time: time, .. }
            | Self::Grid { time, .. }
            | Self::Full(time)
            | Self::Opaque(time) => time,
            Self::Untimed { .. } => Time::ZERO,
        }
    }

    /// The same work with its time multiplied by `factor`.
    pub fn scaled(mut self, factor: f64) -> Self {
        if let Self::Blocks { block_time: time, .. }
        | Self::Grid { time, .. }
        | Self::Full(time)
        | Self::Opaque(time) = &mut self
        {
            *time = time.scaled(factor);
        }
        self
    }

    pub fn is_untimed(self) -> bool {
        matches!(self, Self::Untimed { .. })
    }
}

/// A kernel launch. It ends when its blocks have had their time and its traffic has moved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kernel {
    pub stream: StreamId,
    pub work: Work,
    /// Shared memory for each block.
    pub shared_memory: Bytes,
    /// Registers for each thread; 0 if they do not limit occupancy.
    pub registers: u32,
    /// The number of 8-byte arguments, which the host must marshal.
    pub arguments: u32,
    /// Zero-copy reads from host memory, for the whole kernel.
    pub host_read: Bytes,
    /// Zero-copy writes to host memory, for the whole kernel.
    pub host_write: Bytes,
    /// Device memory read plus written, for the whole kernel.
    pub device_bytes: Bytes,
    /// What it computes, if that is known.
    pub shape: Option<Arc<Shape>>,
    /// Its floating-point operations, or 0 if they are not known. They tell what bounds it.
    pub operations: u64,
    /// The size of its inputs and outputs, or 0. It tells the same, and moves over no link.
    pub operand_bytes: Bytes,
    /// Whether it computes for real, so that other real kernels on the GPU slow it down.
    pub real: bool,
    /// What kind of work it does, once that has been told.
    pub class: Option<Arc<KernelClass>>,
    pub name: Option<Arc<str>>,
    pub reads: Vec<Access>,
    pub writes: Vec<Access>,
}

impl Kernel {
    pub fn new(stream: u32, blocks: u64, threads: u32, block_time: Time) -> Self {
        Self::doing(stream, Work::Blocks { blocks, threads, block_time })
    }

    pub fn grid(stream: u32, blocks: u64, threads: u32, time: Time) -> Self {
        Self::doing(stream, Work::Grid { blocks, threads, time })
    }

    pub fn timed(stream: u32, time: Time) -> Self {
        Self::doing(stream, Work::Full(time))
    }

    pub fn opaque(stream: u32, time: Time) -> Self {
        Self::doing(stream, Work::Opaque(time))
    }

    /// A kernel that takes what `shape` costs on the profile.
    pub fn computing(stream: u32, shape: Shape) -> Self {
        Self { shape: Some(shape.into()), ..Self::doing(stream, Work::Untimed { grid: None }) }
    }

    /// A kernel that takes as long as reading and writing `operand_bytes` does on the profile.
    pub fn looping(stream: u32, operand_bytes: Bytes) -> Self {
        Self { operand_bytes, ..Self::doing(stream, Work::Untimed { grid: None }) }
    }

    pub(super) fn doing(stream: u32, work: Work) -> Self {
        Self {
            stream: StreamId(stream),
            work,
            shared_memory: Bytes::ZERO,
            registers: 0,
            arguments: 0,
            host_read: Bytes::ZERO,
            host_write: Bytes::ZERO,
            device_bytes: Bytes::ZERO,
            shape: None,
            operations: 0,
            operand_bytes: Bytes::ZERO,
            real: false,
            class: None,
            name: None,
            reads: Vec::new(),
            writes: Vec::new(),
        }
    }

    /// Marks it as a real kernel, and not a stand-in that only holds its place.
    pub fn real(self) -> Self {
        Self { real: true, ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn with_shared_memory(self, shared_memory: Bytes) -> Self {
        Self { shared_memory, ..self }
    }

    pub fn with_registers(self, registers: u32) -> Self {
        Self { registers, ..self }
    }

    pub fn with_arguments(self, arguments: u32) -> Self {
        Self { arguments, ..self }
    }

    pub fn with_host_traffic(self, host_read: Bytes, host_write: Bytes) -> Self {
        Self { host_read, host_write, ..self }
    }

    pub fn with_device_bytes(self, device_bytes: Bytes) -> Self {
        Self { device_bytes, ..self }
    }
}
