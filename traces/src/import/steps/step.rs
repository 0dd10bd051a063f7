//! A step is one call of the trace, with the work that it caused.

use crate::recording::{Activity, ApiCall, CallKind, Correlation, Name, Recording, TracedStream};
use std::ops::Range;

/// One call that the schedule may hold.
pub(crate) struct Step {
    pub(crate) time: Range<i64>,
    pub(crate) thread: u64,
    pub(crate) correlation: Correlation,
    pub(crate) kind: CallKind,
    /// None for work whose call is not in the trace.
    pub(crate) function: Option<Name>,
    /// Indices into the recording's activities.
    pub(crate) activities: Range<u32>,
    /// Whether it is a loop of queries, which stands for a synchronisation.
    pub(crate) polls: bool,
    /// The stream that it issues to, holds up or waits for, once that is known.
    pub(crate) stream: Option<TracedStream>,
    /// The GPU that it waits for.
    pub(crate) device: Option<u32>,
    /// The event that it waits for.
    pub(crate) event: Option<Mark>,
}

/// An event: the work of a stream up to and with one step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Mark {
    pub(crate) step: u32,
    pub(crate) stream: TracedStream,
}

impl Step {
    pub(super) fn of(call: &ApiCall) -> Self {
        Self {
            function: Some(call.function),
            thread: call.thread,
            ..Self::new(call.kind, call.time.clone(), call.correlation)
        }
    }

    pub(super) fn new(kind: CallKind, time: Range<i64>, correlation: Correlation) -> Self {
        Self {
            time,
            thread: 0,
            correlation,
            kind,
            function: None,
            activities: 0..0,
            polls: false,
            stream: None,
            device: None,
            event: None,
        }
    }

    pub(crate) fn activities<'r>(&self, recording: &'r Recording) -> &'r [Activity] {
        &recording.activities[self.activities.start as usize..self.activities.end as usize]
    }

    pub(crate) fn issues_work(&self) -> bool {
        !self.activities.is_empty()
    }

    pub(crate) fn process(&self) -> u32 {
        self.correlation.0
    }

    pub(crate) fn is_sync(&self) -> bool {
        matches!(self.kind, CallKind::SyncStream | CallKind::SyncEvent | CallKind::SyncDevice)
    }

    pub(super) fn manages_memory(&self) -> bool {
        matches!(self.kind, CallKind::Manage(_))
    }
}
