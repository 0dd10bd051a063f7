//! A recording is what a trace says, in the same form whichever profiler wrote it. Times are
//! nanoseconds.

mod adding;
mod calls;
mod collectives;
mod gpus;
mod host;
mod order;
mod processes;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

pub(crate) use calls::{ApiCall, CallKind, Correlation, Management};
pub(crate) use collectives::{Group, Membership, Told};
pub(crate) use host::{Name, Names, Pause, PauseKind, Scope, ScopeKind, process_of, thread_of};
use lanecast_model::{
    Bandwidth, Direction, Gpu, LoopOwner, Memory, Shape, Time, TraceDetail, limits, without_folders,
};

use crate::Error;

/// The most calls, or operations on the GPU, that are read.
const MOST_RECORDS: usize = 2 * limits::WRITTEN_OPS;
/// A framework enters several operators and functions for each call.
const MOST_SCOPES: usize = 8 * MOST_RECORDS;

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
        sharing: Sharing,
    },
    Copy {
        direction: Direction,
        memory: Memory,
        bytes: u64,
        /// The GPU at the other end from the stream's own.
        peer: Option<u32>,
        /// Of a batch, if the trace says.
        pieces: Option<u32>,
    },
    Memset {
        bytes: u64,
    },
}

/// Whether a kernel's recorded time is its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    Alone,
    /// It started beside another kernel, so its time already holds what they cost each other.
    Overlapped,
    /// It may spend its time waiting for other GPUs. With its place among the recording's collectives.
    Collective(u32),
}

/// What the profiler noted about a wait or a synchronisation.
#[derive(Clone, Copy, Default)]
pub(crate) struct SyncRecord {
    pub(crate) device: Option<u32>,
    /// The stream that waits, or that the host waits for.
    pub(crate) stream: Option<TracedStream>,
    /// The call that recorded the event, and the stream that it was recorded on.
    pub(crate) event: Option<(Correlation, TracedStream)>,
}

impl SyncRecord {
    pub(crate) fn streams_mut(&mut self) -> impl Iterator<Item = &mut TracedStream> {
        self.stream.iter_mut().chain(self.event.as_mut().map(|(_, stream)| stream))
    }
}

/// How a stream was created, where the trace says.
#[derive(Clone, Copy)]
pub(crate) struct StreamFlags {
    pub(crate) priority: i32,
    pub(crate) blocking: bool,
}

/// A GPU, as far as the trace describes it.
#[derive(Clone)]
pub(crate) struct TracedGpu {
    pub(crate) size: Gpu,
    pub(crate) major_capability: u32,
    pub(crate) copy_engines: Option<u32>,
    pub(crate) peak_bandwidth: Option<Bandwidth>,
}

/// The memory that a call allocated or freed.
#[derive(Clone, Copy)]
pub(crate) struct MemoryRecord {
    pub(crate) device: u32,
    pub(crate) address: i64,
    pub(crate) bytes: u64,
}

/// What a profiler is able to record, so that nothing is inferred from what is missing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Holds {
    /// The calls that wait, in a stream or on the host. If not, the reader has made up the host's.
    pub(crate) waits: bool,
    /// The folders of Python's files.
    pub(crate) folders: bool,
    /// What the user could do to get the targets of waits too, if they are left out.
    pub(crate) to_get_targets: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) holds: Holds,
    pub(crate) membership: Membership,
    /// By process, the number that a tool which merged the ranks has given it.
    pub(crate) merged_as: HashMap<u32, u32>,
    pub(crate) collectives: Vec<Told>,
    /// The time of all of it without the profiler, if the file has that.
    pub(crate) wall_time: Option<Time>,
    pub(crate) activities: Vec<Activity>,
    pub(crate) calls: Vec<ApiCall>,
    pub(crate) scopes: Vec<Scope>,
    pub(crate) pauses: Vec<Pause>,
    pub(crate) names: Names,
    /// By function.
    call_kinds: HashMap<Name, CallKind>,
    pub(crate) syncs: HashMap<Correlation, SyncRecord>,
    pub(crate) memory: HashMap<Correlation, MemoryRecord>,
    /// By process and GPU, the most that a framework's allocator says it had handed out.
    pub(crate) allocated: BTreeMap<(u32, u32), u64>,
    /// By the call that launched it, what a kernel's operator says of its work.
    pub(crate) shapes: HashMap<Correlation, Shape>,
    /// By process and stream number.
    pub(crate) flags: HashMap<(u32, u32), StreamFlags>,
    /// The legacy default streams, by process and stream number, where the trace names them.
    pub(crate) default_streams: Vec<(u32, u32)>,
    /// By their numbers in the trace.
    pub(crate) gpus: BTreeMap<u32, TracedGpu>,
    /// Calls to another vendor's runtime.
    pub(crate) foreign_calls: usize,
    /// How often each thing that cannot be modelled came up.
    pub(crate) unmodelled: BTreeMap<&'static str, usize>,
}

impl Recording {
    pub(crate) fn note(&mut self, unmodelled: &'static str) {
        *self.unmodelled.entry(unmodelled).or_default() += 1;
    }

    pub(crate) fn detail(&self) -> TraceDetail {
        let detail = |scope: &Scope| match scope.kind {
            ScopeKind::Frame => TraceDetail::Functions,
            ScopeKind::Operator | ScopeKind::Range => TraceDetail::Operators,
        };
        self.scopes.iter().map(detail).max().unwrap_or(TraceDetail::Calls)
    }

    pub(crate) fn loop_owner(&self) -> Option<LoopOwner> {
        self.scopes.iter().find_map(|scope| self.names.meanings(scope.name).loop_owner())
    }

    /// The index of the call that caused `work`, once the recording is in order.
    pub(crate) fn call_of(&self, work: &Activity) -> Option<usize> {
        let index = self.calls.partition_point(|call| call.correlation < work.key());
        let call = self.calls.get(index)?;
        (call.correlation == work.key() && work.correlation != 0 && call.kind.can_issue())
            .then_some(index)
    }

    /// From the start of the first activity to the end of the last.
    pub(crate) fn span(&self) -> Range<i64> {
        let times = self.activities.iter().map(|work| work.time.clone());
        times.reduce(|all, time| all.start.min(time.start)..all.end.max(time.end)).unwrap_or(0..0)
    }

    /// The same with the host's calls.
    pub(crate) fn extent(&self) -> Range<i64> {
        let times = self.calls.iter().map(|call| &call.time);
        times.fold(self.span(), |all, time| all.start.min(time.start)..all.end.max(time.end))
    }

    /// Puts the streams and GPUs that synchronisation records name where their work shows them to be.
    ///
    /// Nsight can give these records device 0 whichever it was, and PyTorch gives an event no device.
    pub(crate) fn locate_syncs(&mut self) {
        let streams: BTreeSet<TracedStream> =
            self.activities.iter().map(|work| work.stream).collect();
        let by_number: HashMap<_, _> =
            streams.iter().map(|&stream| ((stream.process, stream.id), stream)).collect();
        let used: BTreeSet<(u32, u32)> =
            streams.iter().map(|stream| (stream.process, stream.device)).collect();
        let locate = |stream: &mut TracedStream| {
            if !streams.contains(stream) {
                *stream = *by_number.get(&(stream.process, stream.id)).unwrap_or(stream);
            }
        };
        for (&(process, _), sync) in &mut self.syncs {
            sync.streams_mut().for_each(locate);
            sync.device = sync.device.filter(|&device| used.contains(&(process, device)));
        }
    }

    /// Stops a reader before it uses more memory than a schedule could hold. It has
    /// `held_back` further events.
    pub(crate) fn check_size(&self, held_back: usize) -> Result<(), Error> {
        let (limit, what) = if self.activities.len() > MOST_RECORDS {
            (MOST_RECORDS, "operations")
        } else if self.calls.len() + self.scopes.len() + held_back > MOST_SCOPES {
            (MOST_SCOPES, "calls, operators and functions")
        } else {
            return Ok(());
        };
        Err(Error::NothingToModel(format!(
            "the trace is over the limit of {limit} {what}; record fewer steps"
        )))
    }

    pub(crate) fn add_activity(&mut self, activity: Activity) {
        if activity.time == (0..0) {
            return self.note("operations that the profiler could not time, which are left out");
        }
        self.activities.push(activity);
    }

    /// A kernel, whose name is stored once however often it runs.
    pub(crate) fn kernel(
        &mut self,
        name: &str,
        [blocks, threads]: [u64; 2],
        registers: u64,
        shared_memory: u64,
    ) -> What {
        let stored = self.names.add(&without_folders(name));
        let (meanings, mut sharing) = (self.names.meanings(stored), Sharing::Alone);
        if meanings.is_collective() {
            sharing = Sharing::Collective(self.collectives.len() as u32);
            self.collectives.push(Told { kind: meanings.exchange(), ..Told::default() });
        }
        What::Kernel {
            sharing,
            name: self.names[stored].clone(),
            blocks,
            threads: threads.try_into().unwrap_or(0),
            registers: registers.try_into().unwrap_or(0),
            shared_memory: shared_memory.try_into().unwrap_or(0),
        }
    }
}

impl Activity {
    /// The number of the call that caused it.
    pub(crate) fn key(&self) -> Correlation {
        (self.stream.process, self.correlation)
    }

    pub(crate) fn length(&self) -> i64 {
        self.time.end - self.time.start
    }

    /// Its place among the recording's collectives, if it is one.
    pub(crate) fn collective(&self) -> Option<usize> {
        let What::Kernel { sharing: Sharing::Collective(index), .. } = self.what else {
            return None;
        };
        Some(index as usize)
    }

    pub(crate) fn is_kernel(&self) -> bool {
        matches!(self.what, What::Kernel { .. })
    }
}

/// From a start and a length. Both are bounded, so that no sum of a few times overflows.
pub(crate) fn interval(start: i64, length: i64) -> Range<i64> {
    let start = start.clamp(-(1 << 53), 1 << 61);
    start..start + length.clamp(0, 1 << 53)
}
