//! A draft is a schedule whose host time is still as it was recorded, with the profiler's part of it
//! known.

use std::{ops::Range, sync::Arc};

use lanecast_model::{Gpu, LoopOwner, Op, Origin, Rank, Role, Schedule, Thread, TraceDetail};

use super::clock::duration;
use crate::classify::classify_import;

/// Shorter host time is saved up for the next gap, which keeps schedules short.
const LEAST_HOST_NANOS: f64 = 500.0;
/// A host that is quicker than the profile's makes up at most this much in later gaps.
const MOST_CREDIT_NANOS: f64 = 20_000.0;
/// However large the overhead is taken to be, it leaves this share of the host's time.
const LEAST_OWN_SHARE: f64 = 0.1;
const LATE_START: &str = "the time before the rank's trace begins";

pub(super) struct Draft {
    /// All but the operations.
    pub(super) frame: Schedule,
    pub(super) detail: TraceDetail,
    pub(super) loop_owner: Option<LoopOwner>,
    pub(super) threads: Vec<DraftThread>,
}

#[derive(Default)]
pub(super) struct DraftThread {
    rank: Option<u32>,
    pub(super) items: Vec<Item>,
    /// When each of its copies, kernels and memsets ran.
    pub(super) ran: Vec<Range<i64>>,
}

pub(super) enum Item {
    Op(Op),
    Host(HostTime),
    /// A wait for work from before the chosen part, which belongs to the recording and not to the program.
    Backlog(Op),
}

pub(super) struct HostTime {
    pub(super) nanos: i64,
    pub(super) kind: HostKind,
    pub(super) origin: Option<Arc<Origin>>,
}

pub(super) enum HostKind {
    /// The program's, with the estimate of the nanoseconds that the profiler added.
    Work { overhead: f64 },
    /// The profiler's alone.
    Stall,
}

/// How to turn recorded host time into that of a run without the profiler.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Correction {
    /// Whether the profiler's stalls and the backlog stay.
    pub(super) is_as_recorded: bool,
    /// The multiple of the estimated overhead that is taken out.
    pub(super) overhead: f64,
    /// The factor on what is left.
    pub(super) pace: f64,
}

impl Correction {
    pub(super) const NONE: Self = Self { is_as_recorded: true, overhead: 0.0, pace: 1.0 };
    pub(super) const ESTIMATED: Self = Self { is_as_recorded: false, overhead: 1.0, pace: 1.0 };

    fn nanos(self, time: &HostTime) -> f64 {
        let recorded = time.nanos as f64;
        match time.kind {
            HostKind::Stall if self.is_as_recorded => recorded,
            HostKind::Stall => 0.0,
            HostKind::Work { overhead } => {
                let most = overhead.max(recorded * (1.0 - LEAST_OWN_SHARE));
                (recorded - most.min(overhead * self.overhead)) * self.pace
            }
        }
    }
}

impl Draft {
    /// Makes it one rank of a job that began `late` nanoseconds before it.
    pub(super) fn make_rank(&mut self, rank: Rank, late: i64) {
        let origin = Arc::new(Origin {
            range: Some(LATE_START.into()),
            own_work: true,
            role: Some(Role::LateStart),
            ..Origin::default()
        });
        self.frame.ranks = vec![rank];
        for thread in &mut self.threads {
            thread.rank = Some(rank.rank);
            let kind = HostKind::Work { overhead: 0.0 };
            let before = Item::Host(HostTime { nanos: late, kind, origin: Some(origin.clone()) });
            thread.items.splice(..0, (late > 0).then_some(before));
        }
    }

    /// With a `later` rank of its job.
    pub(super) fn beside(mut self, later: Self) -> Self {
        let frame = &mut self.frame;
        frame.ranks.extend(later.frame.ranks);
        frame.streams.extend(later.frame.streams);
        frame.buffers.extend(later.frame.buffers);
        frame.device_memory = frame.device_memory.max(later.frame.device_memory);
        self.detail = self.detail.max(later.detail);
        self.threads.extend(later.threads);
        self
    }

    /// With what its work is, which takes longer and changes no time.
    pub(super) fn classified(&self, correction: Correction, gpu: &Gpu) -> Schedule {
        let mut schedule = self.schedule(correction);
        classify_import(&mut schedule, self.detail, self.loop_owner, gpu);
        schedule
    }

    pub(super) fn schedule(&self, correction: Correction) -> Schedule {
        let mut threads = self
            .threads
            .iter()
            .map(|thread| Thread { rank: thread.rank, ops: thread.ops(correction) });
        let mut schedule = self.frame.clone();
        schedule.ops = threads.next().map(|main| main.ops).unwrap_or_default();
        schedule.threads = threads.collect();
        schedule
    }
}

impl DraftThread {
    fn ops(&self, correction: Correction) -> Vec<Op> {
        let (mut ops, mut unwritten) = (Vec::with_capacity(self.items.len()), 0.0_f64);
        for item in &self.items {
            match item {
                Item::Host(time) => {
                    unwritten += correction.nanos(time);
                    if unwritten >= LEAST_HOST_NANOS {
                        let own = duration(std::mem::take(&mut unwritten) as i64);
                        ops.push(Op::host(own).with_origin(time.origin.clone()));
                    }
                }
                Item::Backlog(op) => ops.extend(correction.is_as_recorded.then(|| op.clone())),
                Item::Op(op) => {
                    // Waiting makes up for any time that was lost.
                    let waits = op.is_sync();
                    unwritten = unwritten.max(if waits { 0.0 } else { -MOST_CREDIT_NANOS });
                    ops.push(op.clone());
                }
            }
        }
        ops
    }
}
