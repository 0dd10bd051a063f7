//! Finds which parts of the declared buffers each call reads and writes.

use std::{collections::HashMap, ops::Range};

use lanecast_model::{Access, Bytes, DeviceOp, LaneId, Management, Op, Schedule, Seen, Step};

/// By buffer, the bytes that the `counted` operations on it move to or from the host in a whole run.
pub(crate) fn bytes_moved(
    schedule: &Schedule,
    counted: fn(&DeviceOp) -> bool,
) -> HashMap<&str, Bytes> {
    let mut moved = HashMap::new();
    let mut lists: Vec<(&[Op], u64)> = schedule.thread_ops().map(|ops| (&ops[..], 1)).collect();
    while let Some((ops, turns)) = lists.pop() {
        for op in ops {
            if !op.body().is_empty() {
                lists.push((op.body(), turns.saturating_mul(op.turns())));
            }
            let Some(work) = op.work().filter(|&work| counted(work)) else { continue };
            for access in work.reads().iter().chain(work.writes()) {
                let bytes: &mut Bytes = moved.entry(access.buffer.as_str()).or_default();
                *bytes = *bytes + work.host_bytes() * turns;
            }
        }
    }
    moved
}

pub(crate) struct Touch {
    /// Its index among the schedule's buffers.
    pub(crate) buffer: usize,
    pub(crate) range: Range<Bytes>,
    pub(crate) writes: bool,
}

pub(crate) struct Touches<'s> {
    schedule: &'s Schedule,
    index_of: HashMap<&'s str, usize>,
}

impl<'s> Touches<'s> {
    pub(crate) fn new(schedule: &'s Schedule) -> Self {
        let names = schedule.buffers.iter().map(|buffer| buffer.name.as_str());
        Self { schedule, index_of: names.zip(0..).collect() }
    }

    pub(crate) fn of(&self, seen: &Seen) -> Vec<Touch> {
        match *seen {
            Seen::Work(work, _) => self.of_work(work),
            Seen::Management(call, Some(_)) => self.of_management(call),
            Seen::Management(_, None) | Seen::Returned(_) => Vec::new(),
        }
    }

    /// With its lane, if it has one.
    pub(crate) fn of_step(&self, step: Step<&DeviceOp>) -> Option<(LaneId, Vec<Touch>)> {
        if let Step::Issue { lane, work } = step {
            return Some((lane, self.of_work(work)));
        }
        let Step::Manage(call) = step else { return None };
        Some((call.lane?, self.of_management(call)))
    }

    fn of_work(&self, work: &DeviceOp) -> Vec<Touch> {
        let named = |access: &Access, writes| {
            self.touch(self.index_of[&*access.buffer], access.range.clone(), writes)
        };
        let reads = work.reads().iter().map(|access| named(access, false));
        reads.chain(work.writes().iter().map(|access| named(access, true))).collect()
    }

    /// A stream-ordered `allocate` or `free` counts as a write of the whole buffer.
    fn of_management(&self, call: Management) -> Vec<Touch> {
        vec![self.touch(call.buffer.index(), None, true)]
    }

    fn touch(&self, buffer: usize, range: Option<Range<Bytes>>, writes: bool) -> Touch {
        let range = range.unwrap_or(Bytes::ZERO..self.schedule.buffers[buffer].bytes);
        Touch { buffer, range, writes }
    }
}
