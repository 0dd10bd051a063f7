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

/// The functions of the runtime and of the driver that get memory or give it back.
#[rustfmt::skip]
const MANAGING: [(BufferAction, Location, &str); 6] = [
    (BufferAction::Allocate, Location::Device, "Malloc MallocPitch Malloc3D MallocManaged MallocAsync \
        MallocFromPoolAsync MallocArray Malloc3DArray MallocMipmappedArray MemAlloc MemAllocPitch \
        MemAllocManaged MemAllocAsync MemAllocFromPoolAsync ArrayCreate Array3DCreate \
        MipmappedArrayCreate MemAddressReserve MemCreate MemMap MemSetAccess"),
    (BufferAction::Free, Location::Device, "Free FreeAsync FreeArray FreeMipmappedArray MemFree \
        MemFreeAsync ArrayDestroy MipmappedArrayDestroy MemAddressFree MemRelease MemUnmap \
        MemPoolTrimTo DeviceGraphMemTrim"),
    (BufferAction::Allocate, Location::Pinned, "MallocHost HostAlloc MemAllocHost MemHostAlloc"),
    (BufferAction::Free, Location::Pinned, "FreeHost MemFreeHost"),
    (BufferAction::Pin, Location::Pageable, "HostRegister MemHostRegister"),
    (BufferAction::Unpin, Location::Pageable, "HostUnregister MemHostUnregister"),
];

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
        let is_listed =
            |(.., functions): &&(_, _, &str)| functions.split_whitespace().any(|own| own == name);
        let &(action, location, _) = MANAGING.iter().find(is_listed)?;
        Some(Self { action, location, in_stream: name.ends_with("Async") })
    }

    /// Whether it waits for the GPU's work first.
    pub(crate) fn synchronises(self) -> bool {
        self.action.releases() && !self.in_stream
    }
}

/// A process, and a number within it that ties a call to what it caused. It rises with each call.
pub(crate) type Correlation = (u32, u64);
