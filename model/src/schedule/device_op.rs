//! Lists the kinds of work that a stream holds, and what each means for the host and for memory.

use std::{fmt, sync::Arc};

use crate::{
    Access, Arrangement, Bytes, Collective, Direction, Kernel, Memset, Returns, StreamId, Time,
    Transfer,
};

/// Work in a stream.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum DeviceOp {
    Copy(Transfer),
    Kernel(Kernel),
    Collective(Collective),
    Memset(Memset),
    /// A host function, as by `cudaLaunchHostFunc`. The stream waits until it has returned.
    Callback(Timed),
    /// Time for which a trace shows a stream held up, and not by what. It costs the host nothing,
    /// and takes no part of the GPU.
    Unexplained(Timed),
}

/// Work of which only the time is known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Timed {
    pub stream: StreamId,
    pub time: Time,
    pub name: Option<Arc<str>>,
    pub reads: Vec<Access>,
    pub writes: Vec<Access>,
}

impl Timed {
    pub fn new(stream: u32, time: Time) -> Self {
        Self { stream: StreamId(stream), time, ..Self::default() }
    }
}

/// What a GPU's work is for, as pictures and findings group it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Input,
    Compute,
    Output,
    /// Moving or filling memory within or between GPUs.
    DeviceMemory,
    HostFunction,
    Unknown,
}

/// A field that every kind of work has, by the kind of reference that `$work` is.
macro_rules! shared {
    ($work:expr, $field:ident) => {{
        let (DeviceOp::Copy(Transfer { $field, .. })
        | DeviceOp::Kernel(Kernel { $field, .. })
        | DeviceOp::Collective(Collective { $field, .. })
        | DeviceOp::Memset(Memset { $field, .. })
        | DeviceOp::Callback(Timed { $field, .. })
        | DeviceOp::Unexplained(Timed { $field, .. })) = $work;
        $field
    }};
}

impl DeviceOp {
    /// Multiplies the time that the schedule gives it, if it has one.
    pub(super) fn scale_time(&mut self, factor: f64) {
        match self {
            Self::Kernel(kernel) => kernel.work = kernel.work.scaled(factor),
            Self::Callback(Timed { time, .. })
            | Self::Unexplained(Timed { time, .. })
            | Self::Collective(Collective { time: Some(time), .. }) => *time = time.scaled(factor),
            Self::Copy(_) | Self::Memset(_) | Self::Collective(_) => {}
        }
    }

    pub fn stream(&self) -> StreamId {
        *shared!(self, stream)
    }

    pub(super) fn stream_mut(&mut self) -> &mut StreamId {
        shared!(self, stream)
    }

    pub fn name(&self) -> Option<&str> {
        shared!(self, name).as_deref()
    }

    pub fn reads(&self) -> &[Access] {
        shared!(self, reads)
    }

    pub fn writes(&self) -> &[Access] {
        shared!(self, writes)
    }

    pub fn names_buffers(&self) -> bool {
        !self.reads().is_empty() || !self.writes().is_empty()
    }

    pub fn edit_accesses(&mut self, mut edit: impl FnMut(&mut Access)) {
        shared!(&mut *self, reads).iter_mut().for_each(&mut edit);
        shared!(self, writes).iter_mut().for_each(edit);
    }

    pub fn as_copy(&self) -> Option<&Transfer> {
        if let Self::Copy(copy) = self { Some(copy) } else { None }
    }

    pub fn as_kernel(&self) -> Option<&Kernel> {
        if let Self::Kernel(kernel) = self { Some(kernel) } else { None }
    }

    pub fn as_collective(&self) -> Option<&Collective> {
        if let Self::Collective(collective) = self { Some(collective) } else { None }
    }

    /// Whether it reaches the GPU by the launch of a kernel.
    pub fn is_launch(&self) -> bool {
        matches!(self, Self::Kernel(_) | Self::Collective(_))
    }

    pub fn purpose(&self) -> Purpose {
        match self {
            Self::Copy(copy) => match copy.direction {
                Direction::HostToDevice => Purpose::Input,
                Direction::DeviceToHost => Purpose::Output,
                Direction::DeviceToDevice => Purpose::DeviceMemory,
            },
            Self::Kernel(_) | Self::Collective(_) => Purpose::Compute,
            Self::Memset(_) => Purpose::DeviceMemory,
            Self::Callback(_) => Purpose::HostFunction,
            Self::Unexplained(_) => Purpose::Unknown,
        }
    }

    pub fn returns(&self) -> Returns {
        self.as_copy().map_or(Returns::AtOnce, Transfer::returns)
    }

    /// Whether it is a copy to or from the host.
    pub fn is_host_copy(&self) -> bool {
        matches!(self.purpose(), Purpose::Input | Purpose::Output)
    }

    /// Whether the host can read a result once it has ended.
    pub fn gives_result(&self) -> bool {
        let writes_to_host = self.as_kernel().is_some_and(|kernel| !kernel.host_write.is_zero());
        writes_to_host || matches!(self.purpose(), Purpose::Output | Purpose::HostFunction)
    }

    /// The host memory that it reads and writes.
    pub fn host_bytes(&self) -> Bytes {
        if let Some(kernel) = self.as_kernel() {
            return kernel.host_read + kernel.host_write;
        }
        self.as_copy().filter(|_| self.is_host_copy()).map_or(Bytes::ZERO, |copy| copy.bytes)
    }

    /// The GPU that it reaches besides its stream's own.
    pub fn peer(&self) -> Option<u32> {
        self.as_copy()?.to_device
    }
}

impl fmt::Display for DeviceOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
            Self::Memset(memset) => write!(f, "memset of {}", memset.bytes),
            Self::Collective(collective) => collective.fmt(f),
            Self::Kernel(_) | Self::Callback(_) | Self::Unexplained(_) => f.write_str(self.into()),
        }
    }
}
