//! A timeline says when everything ran, and what it waited for.

mod skips;

pub use self::skips::{SkippedTurns, Skips};
use crate::{Bandwidth, Bytes, Outcome, Site, StreamId, Time, Unit};

/// The record of one simulated run.
#[derive(Debug, Clone, PartialEq)]
pub struct Timeline {
    pub outcome: Outcome,
    /// The device's work in order of issue. A staged copy has one span for each piece.
    pub spans: Vec<Span>,
    /// What the host threads did, without gaps.
    pub host: Vec<HostSpan>,
    /// The collectives, in the order in which their last members arrived.
    pub meetings: Vec<Meeting>,
    /// The use of each link that the schedule touches.
    pub links: Vec<LinkUse>,
    /// The turns that it leaves out. Its times are without them, and its outcome is with them.
    pub skips: Skips,
}

impl Timeline {
    /// The outcome's total, less the skipped time.
    pub fn end(&self) -> Time {
        let of_main = self.host.iter().rfind(|span| span.thread == 0);
        of_main.map_or(Time::ZERO, |span| span.end)
    }
}

/// One run of a copy, kernel, collective, memset or callback, or one stretch of unexplained time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub site: Site,
    pub device: u32,
    pub stream: StreamId,
    /// What carried it out.
    pub unit: Unit,
    /// The bytes of a copy or memset.
    pub bytes: Bytes,
    /// When the host handed it over.
    pub issued: Time,
    /// When it took its engine, or its first blocks started.
    pub start: Time,
    pub end: Time,
    /// The index in [`Timeline::host`] of the call that issued it.
    pub issued_by: Option<usize>,
    /// The other operation that it last waited for; none if it waited only for the host.
    pub waited: Option<Wait>,
}

/// One run of a collective. Its members' spans start as they arrive, and end together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Meeting {
    /// The indices in [`Timeline::spans`] of its members.
    pub spans: Vec<usize>,
    /// When all were there, those that are not in the schedule too. Data moves from then on.
    pub began: Time,
}

impl Meeting {
    /// The index in `timeline`'s spans of the member that the others waited for.
    pub fn last_to_arrive(&self, timeline: &Timeline) -> Option<usize> {
        self.spans.iter().copied().max_by_key(|&span| timeline.spans[span].start)
    }
}

/// How one operation held up another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wait {
    /// What tied them together.
    pub reason: Reason,
    /// The index in [`Timeline::spans`] of the one waited for.
    pub span: usize,
    pub until: Time,
}

crate::keywords! {
    /// Why one operation waited for another.
    pub enum Reason as "reason" {
        Stream,
        /// An event was recorded after it.
        Event,
        /// One of them is in the legacy default stream.
        DefaultStream,
        /// Kernels issued back to back signal their ends together.
        DelayedSignal,
        /// It was ahead in a hardware queue that their streams share.
        Queue,
        /// It held the copy engine, or the thread that runs callbacks.
        Engine,
        /// Its blocks filled the SMs.
        Sms,
        /// It held one of the slots for concurrent kernels.
        Slot,
    }
}

crate::keywords! {
    /// What a host thread is doing.
    pub enum HostActivity as "activity" {
        /// Its own computation.
        Work,
        /// A CUDA call.
        Call,
        /// Copying pageable memory to or from the driver's buffers.
        Staging,
        /// Waiting for the GPU or for another thread.
        Blocked,
        /// Allocating, freeing, pinning or unpinning memory.
        Allocation,
    }
}

/// A stretch of one host thread's time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostSpan {
    /// The thread; 0 is the main one.
    pub thread: usize,
    /// The operation at hand; none for the final synchronisation.
    pub site: Option<Site>,
    pub activity: HostActivity,
    pub start: Time,
    pub end: Time,
    /// The index in [`Timeline::host`] of the same thread's span before this.
    pub previous: Option<usize>,
    /// What ended a blocked span.
    pub woken_by: Option<Waker>,
}

/// What let a blocked thread go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waker {
    /// The end of this one of [`Timeline::spans`].
    Operation(usize),
    /// Another thread, after this one of [`Timeline::host`].
    Host(usize),
}

/// The load over time on one direction of a link, or on device memory.
#[derive(Debug, Clone, PartialEq)]
pub struct LinkUse {
    /// A name such as `GPU 0 h2d` or `switch 1 d2h`.
    pub name: String,
    /// The most that it carries.
    pub bandwidth: Bandwidth,
    /// Whether it is one of the profile's shared links.
    pub shared: bool,
    /// From each time on, the share of the bandwidth in use. It starts and ends at 0.
    pub steps: Vec<(Time, f64)>,
}

impl LinkUse {
    /// Each stretch of constant, non-zero use: its start, its end and the share in use.
    pub fn stretches(&self) -> impl Iterator<Item = (Time, Time, f64)> {
        let all = self.steps.windows(2).map(|pair| (pair[0].0, pair[1].0, pair[0].1));
        all.filter(|&(_, _, share)| share > 0.0)
    }

    /// How long its traffic would have taken at full bandwidth.
    pub fn busy(&self) -> Time {
        self.stretches().map(|(start, end, share)| (end - start).scaled(share)).sum()
    }
}
