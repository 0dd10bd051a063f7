//! What a trace says, in the same form whichever profiler wrote it. Times are nanoseconds.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use lanecast_model::{Direction, Gpu, Memory, limits};

use crate::Error;

/// Kernel names with all their template arguments run to thousands of characters.
const LONGEST_NAME: usize = 72;
const RANGE_NAMES_KEPT: usize = 12;

/// A process, and a number within it that ties a call to what it caused.
pub(crate) type Correlation = (u32, u64);

/// A stream as the trace names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TracedStream {
    pub(crate) process: u32,
    pub(crate) device: u32,
    pub(crate) id: u32,
}

/// Something that ran on a GPU.
pub(crate) struct Activity {
    pub(crate) time: Range<i64>,
    pub(crate) stream: TracedStream,
    pub(crate) correlation: u64,
    pub(crate) what: What,
}

pub(crate) enum What {
    Kernel {
        name: Arc<str>,
        blocks: u64,
        threads: u32,
        registers: u16,
        shared_memory: u32,
        opaque: bool,
    },
    Copy {
        direction: Direction,
        memory: Memory,
        bytes: u64,
        to_device: Option<u32>,
    },
    Memset {
        bytes: u64,
    },
}

/// A call into CUDA that can matter to a schedule.
pub(crate) struct ApiCall {
    pub(crate) time: Range<i64>,
    pub(crate) thread: u64,
    pub(crate) correlation: Correlation,
    pub(crate) kind: CallKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallKind {
    Launch,
    BlockingCopy,
    GraphLaunch,
    Record,
    Wait,
    SyncStream,
    SyncEvent,
    SyncDevice,
}

impl CallKind {
    /// The kind of a runtime or driver function. All others are just host time.
    pub(crate) fn of(function: &str) -> Option<Self> {
        let name = function.strip_prefix("cuda").or_else(|| function.strip_prefix("cu"))?;
        Some(match name.split('_').next()? {
            "GraphLaunch" => Self::GraphLaunch,
            "EventRecord" | "EventRecordWithFlags" => Self::Record,
            "StreamWaitEvent" => Self::Wait,
            "StreamSynchronize" => Self::SyncStream,
            "EventSynchronize" => Self::SyncEvent,
            // Freeing memory waits for the device.
            "DeviceSynchronize" | "CtxSynchronize" | "ThreadSynchronize" | "Free" | "MemFree" => {
                Self::SyncDevice
            }
            name if name.starts_with("Memcpy") && !name.contains("Async") => Self::BlockingCopy,
            name if ["Launch", "Memcpy", "Memset"].iter().any(|start| name.starts_with(start)) => {
                Self::Launch
            }
            _ => return None,
        })
    }
}

/// What the profiler noted about a wait or a synchronisation.
#[derive(Clone, Copy, Default)]
pub(crate) struct SyncRecord {
    /// The stream that waits, or that the host waits for.
    pub(crate) stream: Option<TracedStream>,
    /// The call that recorded the event, and the stream that it was recorded on.
    pub(crate) event: Option<(Correlation, TracedStream)>,
}

/// How a stream was created, where the trace says.
#[derive(Clone, Copy)]
pub(crate) struct StreamFlags {
    pub(crate) priority: i32,
    pub(crate) blocking: bool,
}

#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) activities: Vec<Activity>,
    pub(crate) calls: Vec<ApiCall>,
    pub(crate) syncs: HashMap<Correlation, SyncRecord>,
    /// By process and stream number.
    pub(crate) flags: HashMap<(u32, u32), StreamFlags>,
    /// Time that the host lost to the profiler or to a full queue; on one thread, or on any.
    pub(crate) stalls: Vec<(Option<u64>, Range<i64>)>,
    /// The GPU, and its major compute capability.
    pub(crate) gpu: Option<(Gpu, u32)>,
    /// The first range with the name that was asked for.
    pub(crate) range: Option<Range<i64>>,
    /// Some of the other ranges' names.
    pub(crate) range_names: BTreeSet<String>,
    /// Calls to another vendor's runtime.
    pub(crate) foreign_calls: usize,
    /// How often each thing that cannot be modelled came up.
    pub(crate) unmodelled: BTreeMap<&'static str, usize>,
    /// How to get synchronisation records from this profiler.
    pub(crate) how_to_record_syncs: &'static str,
    names: BTreeSet<Arc<str>>,
}

impl Recording {
    pub(crate) fn note(&mut self, unmodelled: &'static str) {
        *self.unmodelled.entry(unmodelled).or_default() += 1;
    }

    pub(crate) fn add_range(&mut self, name: &str, time: Range<i64>, wanted: Option<&str>) {
        if wanted.is_some_and(|wanted| wanted.trim().eq_ignore_ascii_case(name.trim())) {
            self.range.take_if(|first| time.start < first.start);
            self.range.get_or_insert(time);
        } else if self.range_names.len() < RANGE_NAMES_KEPT {
            self.range_names.insert(name.into());
        }
    }

    /// Stops a reader before it uses more memory than a schedule could hold.
    pub(crate) fn check_size(&self) -> Result<(), Error> {
        if self.activities.len().max(self.calls.len()) <= 2 * limits::WRITTEN_OPS {
            return Ok(());
        }
        let limit = 2 * limits::WRITTEN_OPS;
        Err(Error::NothingToModel(format!(
            "the trace is over the limit of {limit} CUDA calls; record fewer steps"
        )))
    }

    /// A kernel. Its name is shortened, and stored once however often it runs.
    pub(crate) fn kernel(
        &mut self,
        name: &str,
        [blocks, threads]: [u64; 2],
        registers: u64,
        shared_memory: u64,
    ) -> What {
        let name = name.strip_prefix("void ").unwrap_or(name);
        let short = &name[..name.floor_char_boundary(LONGEST_NAME)];
        let name = self.names.get(short).cloned().unwrap_or_else(|| short.into());
        self.names.insert(name.clone());
        What::Kernel {
            // A collective's time is mostly spent waiting for other GPUs.
            opaque: ["nccl", "nvshmem"].iter().any(|library| name.contains(library)),
            name,
            blocks,
            threads: threads.try_into().unwrap_or(0),
            registers: registers.try_into().unwrap_or(0),
            shared_memory: shared_memory.try_into().unwrap_or(0),
        }
    }
}

/// From a start and a length. Both are bounded, so that no later sum of times overflows.
pub(crate) fn interval(start: i64, length: i64) -> Range<i64> {
    let start = start.clamp(-(1 << 61), 1 << 61);
    start..start + length.clamp(0, 1 << 53)
}
