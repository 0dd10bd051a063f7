//! Finds the launches that were made inside each operator.

use std::ops::Range;

use super::event::Event;
use crate::recording::ApiCall;

/// An operator on a thread of the host, with what it says of its work.
pub(super) struct Operator<Says> {
    thread: u64,
    time: Range<i64>,
    says: Says,
}

impl<Says> Operator<Says> {
    pub(super) fn of(event: &Event, says: Says) -> Self {
        Self { thread: event.thread(), time: event.time(), says }
    }
}

/// A call's thread and its start.
type Made = (u64, i64);

/// What some calls launched, in the order of their threads and times.
pub(super) struct Launches<Work>(Vec<(Made, Work)>);

impl<Work: Ord> Launches<Work> {
    pub(super) fn of<'c>(calls: impl Iterator<Item = (&'c ApiCall, Work)>) -> Self {
        let mut launches =
            Vec::from_iter(calls.map(|(call, work)| ((call.thread, call.time.start), work)));
        launches.sort_unstable();
        Self(launches)
    }

    /// What each operator says, with the work launched inside it. An outer one comes after those within it.
    pub(super) fn by_operator<Says>(
        &self,
        mut operators: Vec<Operator<Says>>,
    ) -> impl Iterator<Item = (Says, impl Iterator<Item = &Work>)> {
        operators.sort_unstable_by_key(|operator| (-operator.time.start, operator.time.end));
        operators.into_iter().map(|Operator { thread, time, says }| {
            let [first, end] = [time.start, time.end]
                .map(|time| self.0.partition_point(|(made, _)| *made < (thread, time)));
            (says, self.0[first..end].iter().map(|(_, work)| work))
        })
    }
}
