//! Defines what a program consists of.

use std::ops::Range;

use index_vec::IndexVec;

use super::ids::{BufferId, CallId, EventId, GraphId, LaneId, SemaphoreId, ThreadId};
use crate::{Buffer, BufferAction, Error, Op, Schedule, Site, Stream, Time, schedule::DeviceOp};

/// A schedule that passed every check that needs no machine.
#[derive(Debug)]
pub struct Program<'s> {
    pub schedule: &'s Schedule,
    /// Streams in order of first use, and the branches of graphs.
    pub lanes: IndexVec<LaneId, Lane>,
    pub events: usize,
    pub semaphores: usize,
    pub graphs: IndexVec<GraphId, Graph<'s>>,
    /// Every call once, as it is written.
    pub calls: IndexVec<CallId, Call<'s>>,
    /// The order in which they are made, one thread after another.
    pub(super) code: Vec<Instruction>,
    /// Each thread's part of `code`.
    pub(super) threads: IndexVec<ThreadId, Range<usize>>,
    /// The highest that a copy goes to or a thread waits for.
    pub(super) last_named_device: u32,
}

/// A sequence of ordered device work: a stream, or one branch of the graphs launched into one.
#[derive(Debug, Clone, Copy)]
pub struct Lane {
    pub stream: Stream,
    /// For a branch, the lane of the stream that its graph is launched into.
    pub launched_into: Option<LaneId>,
}

/// Captured work. Its calls lie between its [`Step::Fork`] and its [`Step::Join`].
#[derive(Debug)]
pub struct Graph<'s> {
    /// The stream that it is launched into.
    pub lane: LaneId,
    pub branches: Vec<LaneId>,
    /// Its own events, which start each launch unrecorded.
    pub events: Vec<EventId>,
    pub ops: &'s [Op],
    /// Its calls' part of the code.
    pub(super) body: Range<usize>,
}

/// One step of a thread, with the place in the schedule that it comes from.
#[derive(Debug)]
pub struct Call<'s> {
    pub site: Site,
    pub thread: ThreadId,
    pub step: Step<&'s DeviceOp>,
}

/// What a thread does. Each back end has its own form `W` of the work that goes to a GPU.
#[derive(Debug, Clone, Copy)]
pub enum Step<W> {
    Issue { lane: LaneId, work: W },
    Record { lane: LaneId, event: EventId },
    Wait { lane: LaneId, event: EventId },
    Sync(Scope),
    Manage(Management),
    Compute(Time),
    Signal(SemaphoreId),
    Await(SemaphoreId),
    Fork(GraphId),
    Join(GraphId),
}

/// A call on a buffer.
#[derive(Debug, Clone, Copy)]
pub struct Management {
    pub action: BufferAction,
    pub buffer: BufferId,
    /// The stream that orders it, if one does.
    pub lane: Option<LaneId>,
    /// The work that it waits for first, as one that gives memory back does.
    pub awaits: Option<Scope>,
    /// What it took in a trace.
    pub time: Option<Time>,
}

/// The work that a host thread waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Lane(LaneId),
    Event(EventId),
    Device(u32),
    All,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Instruction {
    Call(CallId),
    BeginRepeat { count: u64, end: usize },
    EndRepeat { begin: usize },
}

impl<W: Copy> Step<W> {
    /// The same step with its work in another form.
    pub fn lowered<V, E>(
        self,
        lower: impl FnOnce(LaneId, W) -> Result<V, E>,
    ) -> Result<Step<V>, E> {
        Ok(match self {
            Self::Issue { lane, work } => Step::Issue { lane, work: lower(lane, work)? },
            Self::Record { lane, event } => Step::Record { lane, event },
            Self::Wait { lane, event } => Step::Wait { lane, event },
            Self::Sync(scope) => Step::Sync(scope),
            Self::Manage(call) => Step::Manage(call),
            Self::Compute(time) => Step::Compute(time),
            Self::Signal(semaphore) => Step::Signal(semaphore),
            Self::Await(semaphore) => Step::Await(semaphore),
            Self::Fork(graph) => Step::Fork(graph),
            Self::Join(graph) => Step::Join(graph),
        })
    }
}

impl<'s> Program<'s> {
    /// The host threads, the main one first.
    pub fn threads(&self) -> impl ExactSizeIterator<Item = ThreadId> + use<> {
        (0..self.threads.len()).map(ThreadId::new)
    }

    pub fn buffer(&self, id: BufferId) -> &'s Buffer {
        &self.schedule.buffers[id.index()]
    }

    /// The work of streams, each piece once.
    pub fn work(&self) -> impl Iterator<Item = &'s DeviceOp> {
        self.calls.iter().filter_map(|call| {
            if let Step::Issue { work, .. } = call.step { Some(work) } else { None }
        })
    }

    /// Whether `call` issues work, and not as a node of a graph.
    pub fn issues_by_own_call(&self, call: &Call) -> bool {
        matches!(call.step, Step::Issue { lane, .. } if self.lanes[lane].launched_into.is_none())
    }

    /// The number of GPUs that the program needs.
    pub fn devices(&self) -> u32 {
        let of_lanes = self.lanes.iter().map(|lane| lane.stream.device);
        of_lanes.fold(self.last_named_device, u32::max).saturating_add(1)
    }

    /// An error at the place of an operation.
    pub fn error(&self, site: Site, message: impl Into<String>) -> Error {
        Error::new(message).at(self.schedule.path(site))
    }

    /// The error for a thread that stays blocked in an `await`.
    pub fn never_signalled(&self, call: CallId) -> Error {
        self.error(self.calls[call].site, "deadlock: no `signal` is left to end this `await`")
    }
}
