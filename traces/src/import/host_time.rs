//! Separates the host's own time from its waiting, which the simulator works out anew.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    ops::Range,
};

use lanecast_model::{Direction, Memory, Profile};

use super::{nanos, steps::Step};
use crate::recording::{CallKind, Recording, What};

/// With this many operations unfinished, a slow call was probably blocked by a full queue.
const QUEUE_NEARLY_FULL: usize = 500;

/// The host's own nanoseconds within a call, before and after what the schedule's operation does.
/// They are negative where the real call was quicker than the profile's.
pub(super) struct OwnTime {
    pub(super) before: i64,
    pub(super) after: i64,
}

pub(super) struct HostClock<'r> {
    recording: &'r Recording,
    profile: &'r Profile,
    /// By thread, sorted and disjoint.
    stalls: BTreeMap<Option<u64>, Vec<Range<i64>>>,
    /// By process: the ends of the work issued so far that had not ended at the last call.
    unfinished: BTreeMap<u32, BinaryHeap<Reverse<i64>>>,
    /// The nanoseconds of stalls that have been taken out.
    pub(super) removed: i64,
}

impl<'r> HostClock<'r> {
    pub(super) fn new(recording: &'r Recording, profile: &'r Profile) -> Self {
        let mut stalls: BTreeMap<_, Vec<Range<i64>>> = BTreeMap::new();
        for (thread, stall) in &recording.stalls {
            stalls.entry(*thread).or_default().push(stall.clone());
        }
        for stalls in stalls.values_mut() {
            stalls.sort_by_key(|stall| stall.start);
            stalls.dedup_by(|next, stall| {
                let touches = next.start <= stall.end;
                stall.end = if touches { stall.end.max(next.end) } else { stall.end };
                touches
            });
        }
        Self { recording, profile, stalls, unfinished: BTreeMap::new(), removed: 0 }
    }

    /// The length of `time`, less the stalls of `thread` within it.
    pub(super) fn unstalled(&mut self, thread: u64, time: Range<i64>) -> i64 {
        let lists = [None, Some(thread)].into_iter().filter_map(|key| self.stalls.get(&key));
        let within = lists.flat_map(|stalls| {
            stalls[stalls.partition_point(|stall| stall.end <= time.start)..]
                .iter()
                .take_while(|stall| stall.start < time.end)
        });
        let stalled: i64 = within
            .map(|stall| (stall.end.min(time.end) - stall.start.max(time.start)).max(0))
            .sum();
        self.removed = self.removed.saturating_add(stalled);
        (time.end - time.start - stalled).max(0)
    }

    /// Steps must come in order of time.
    pub(super) fn within_call(&mut self, step: &Step) -> OwnTime {
        let (costs, Range { start, end }) = (&self.profile.host, step.time.clone());
        let work = step.activities(self.recording);
        let unfinished = self.unfinished.entry(step.correlation.0).or_default();
        unfinished.extend(work.iter().map(|work| Reverse(work.time.end)));
        let is_queue_full = unfinished.len() > QUEUE_NEARLY_FULL;
        let mut last_ended = start;
        while let Some(&Reverse(ended)) = unfinished.peek().filter(|Reverse(ended)| *ended <= end) {
            last_ended = last_ended.max(ended);
            unfinished.pop();
        }
        let cost = nanos(match (step.kind, work.first().map(|work| &work.what)) {
            (CallKind::GraphLaunch, _) => costs.graph,
            (_, Some(What::Kernel { .. })) => costs.kernel,
            (_, Some(What::Copy { direction: Direction::DeviceToDevice, .. })) => costs.device_copy,
            (_, Some(_)) => costs.copy,
            (CallKind::Record, _) => costs.record_after_work,
            (CallKind::Wait, _) => costs.wait,
            _ => costs.sync,
        });
        let is_staged = matches!(work, [only] if matches!(only.what, What::Copy { memory: Memory::Pageable, .. }));
        match step.kind {
            _ if is_staged => OwnTime { before: 0, after: 0 },
            CallKind::SyncStream
            | CallKind::SyncEvent
            | CallKind::SyncDevice
            | CallKind::BlockingCopy => {
                OwnTime { before: 0, after: self.unstalled(step.thread, last_ended..end) - cost }
            }
            // The time of work whose call is missing went by before the trace began.
            _ if is_queue_full || start == end => OwnTime { before: 0, after: 0 },
            CallKind::Launch | CallKind::GraphLaunch | CallKind::Record | CallKind::Wait => {
                // A slow call may send its work off long before it returns.
                let latency =
                    nanos(self.profile.queues.submit_latency + self.profile.kernel.latency);
                let sent =
                    work.first().map_or(end, |work| (work.time.start - latency).clamp(start, end));
                OwnTime {
                    before: self.unstalled(step.thread, start..sent) - cost,
                    after: self.unstalled(step.thread, sent..end),
                }
            }
        }
    }
}
