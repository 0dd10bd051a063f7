//! Says what each of CUDA's functions is to a schedule.

use std::ops::Range;

use lanecast_model::{BufferAction, Location};

use super::host::Name;

pub(crate) struct ApiCall {
    pub(crate) time: Range<i64>,
    pub(crate) thread: u64,
    pub(crate) correlation: Correlation,
    pub(crate) kind: CallKind,
    pub(crate) function: Name,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallKind {
    Launch,
    BlockingCopy,
    GraphLaunch,
    Callback,
    Record,
    Wait,
    SyncStream,
    SyncEvent,
    SyncDevice,
    QueryStream,
    QueryEvent,
    Manage(Management),
    /// Just host time, unless the trace ties work on a GPU to it.
    Other,
}

/// A call that allocates, frees, pins or unpins memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Management {
    pub(crate) action: BufferAction,
    pub(crate) location: Location,
    pub(crate) in_stream: bool,
}

impl ApiCall {
    pub(crate) fn process(&self) -> u32 {
        self.correlation.0
    }
}

impl CallKind {
    pub(crate) fn can_issue(self) -> bool {
        matches!(self, Self::Launch | Self::BlockingCopy | Self::GraphLaunch | Self::Other)
    }

    /// The kind of a function, named without `cuda` or `cu`.
    pub(super) fn of(name: &str) -> Self {
        if let Some(management) = Management::of(name) {
            return Self::Manage(management);
        }
        match name {
            "GraphLaunch" => Self::GraphLaunch,
            "LaunchHostFunc" | "StreamAddCallback" => Self::Callback,
            "EventRecord" | "EventRecordWithFlags" => Self::Record,
            "StreamWaitEvent" => Self::Wait,
            "StreamSynchronize" => Self::SyncStream,
            "EventSynchronize" => Self::SyncEvent,
            "DeviceSynchronize" | "CtxSynchronize" | "ThreadSynchronize" => Self::SyncDevice,
            "StreamQuery" => Self::QueryStream,
            "EventQuery" => Self::QueryEvent,
            name if name.starts_with("Memcpy") && !name.contains("Async") => Self::BlockingCopy,
            name if ["Launch", "Memcpy", "Memset"].iter().any(|start| name.starts_with(start)) => {
                Self::Launch
            }
            _ => Self::Other,
        }
    }
}

impl Management {
    fn of(name: &str) -> Option<Self> {
        use BufferAction::{Allocate, Free, Pin, Unpin};
        let (action, location) = match name {
            "Malloc"
            | "MallocPitch"
            | "Malloc3D"
            | "MallocManaged"
            | "MallocAsync"
            | "MallocFromPoolAsync"
            | "MemAlloc"
            | "MemAllocPitch"
            | "MemAllocManaged"
            | "MemAllocAsync"
            | "MemAllocFromPoolAsync" => (Allocate, Location::Device),
            "Free" | "FreeAsync" | "MemFree" | "MemFreeAsync" => (Free, Location::Device),
            "MallocHost" | "HostAlloc" | "MemAllocHost" | "MemHostAlloc" => {
                (Allocate, Location::Pinned)
            }
            "FreeHost" | "MemFreeHost" => (Free, Location::Pinned),
            "HostRegister" | "MemHostRegister" => (Pin, Location::Pageable),
            "HostUnregister" | "MemHostUnregister" => (Unpin, Location::Pageable),
            _ => return None,
        };
        Some(Self { action, location, in_stream: name.ends_with("Async") })
    }

    /// Whether it waits for the GPU's work first.
    pub(crate) fn synchronises(self) -> bool {
        self.action.releases() && !self.in_stream
    }
}

/// A process, and a number within it that ties a call to what it caused. It rises with each call.
pub(crate) type Correlation = (u32, u64);
