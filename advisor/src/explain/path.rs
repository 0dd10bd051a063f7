//! Finds the chain of calls and operations that sets the total time.

use std::collections::{BTreeMap, HashMap};

use lanecast_model::{
    DeviceOp, HostActivity, Meeting, Op, Purpose, Reason, Schedule, Skips, Span, Time, Timeline,
    Waker, json, keywords, ops_by_site,
};
use schemars::JsonSchema;
use serde::Serialize;

keywords! {
    /// What a stretch of the critical path was spent on.
    pub enum WaitedFor as "cause" {
        Kernels,
        /// Data moving between GPUs, once all have arrived.
        Collectives,
        /// A collective's wait for members that are not in the schedule.
        AbsentRanks as "absent ranks",
        InputCopies as "h2d copies",
        OutputCopies as "d2h copies",
        DeviceCopies as "device copies",
        HostWork as "host work",
        HostCalls as "host calls",
        /// The host staging pageable memory.
        Staging as "pageable staging",
        /// From a call to the start of its operation.
        LaunchLatency as "launch latency",
        /// From the end of one operation to the start of one that depends on it.
        Handoffs as "dependency latency",
        Allocation,
        Callbacks,
        /// Time that a trace shows and does not explain.
        Unexplained,
    }
}

impl WaitedFor {
    /// What only a faster host would shorten.
    pub const ON_THE_HOST: [Self; 5] =
        [Self::HostWork, Self::HostCalls, Self::Allocation, Self::Staging, Self::Callbacks];
}

/// One stretch of the critical path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PathStep {
    pub waited_for: WaitedFor,
    pub start: Time,
    pub end: Time,
    /// The span of the timeline that ran, if one did.
    pub span: Option<usize>,
    /// The host span of the timeline that ran, if one did.
    pub host_span: Option<usize>,
    /// Why the next operation on the path had to wait for this span.
    pub held_next_by: Option<Reason>,
    /// Its length, and that of its like in the turns that the timeline has skipped.
    pub(crate) time: Time,
}

/// The time that the critical path spent on one thing.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Wait")]
pub struct PathShare {
    pub waited_for: WaitedFor,
    #[serde(rename = "time_us", with = "json::Micros")]
    pub time: Time,
}

/// Steps that cover a run from its start to its end, each waiting for the one before.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CriticalPath {
    pub steps: Vec<PathStep>,
}

/// Where the walk back from the end has come to.
#[derive(Clone, Copy)]
enum Place {
    Host(usize),
    Device(usize, Option<Reason>),
}

impl CriticalPath {
    /// Follows `timeline`, which is a run of `schedule`, back from its end.
    pub fn of(schedule: &Schedule, timeline: &Timeline) -> Self {
        let ops = ops_by_site(schedule);
        let mut walk = Walk { steps: Vec::new(), reached: timeline.end(), skips: &timeline.skips };
        let mut place = timeline.host.iter().rposition(|span| span.thread == 0).map(Place::Host);
        let meetings = timeline.meetings.iter();
        let meetings: HashMap<usize, &Meeting> = meetings
            .flat_map(|meeting| meeting.spans.iter().map(move |&span| (span, meeting)))
            .collect();
        while let Some(here) = place {
            place = match here {
                Place::Host(index) => walk.through_host(timeline, index),
                Place::Device(index, reason) if meetings.contains_key(&index) => {
                    walk.through_meeting(timeline, meetings[&index], reason)
                }
                Place::Device(index, reason) => {
                    let span = &timeline.spans[index];
                    walk.through_device(span, ops.get(span.site.index()).copied(), index, reason)
                }
            };
        }
        walk.steps.reverse();
        Self { steps: walk.steps }
    }

    /// The time spent on each thing, the largest first.
    pub fn shares(&self) -> Vec<PathShare> {
        let mut totals: BTreeMap<WaitedFor, Time> = BTreeMap::new();
        for step in &self.steps {
            *totals.entry(step.waited_for).or_default() += step.time;
        }
        let mut shares: Vec<PathShare> =
            totals.into_iter().map(|(waited_for, time)| PathShare { waited_for, time }).collect();
        shares.sort_by_key(|share| std::cmp::Reverse(share.time));
        shares
    }
}

struct Walk<'t> {
    steps: Vec<PathStep>,
    /// The path is known from here to the end.
    reached: Time,
    skips: &'t Skips,
}

impl Walk<'_> {
    /// Accounts for the time back to `start`, if that is earlier than the path has come.
    fn back_to(&mut self, start: Time, waited_for: WaitedFor) -> Option<&mut PathStep> {
        let end = self.reached;
        self.reached = start.min(end);
        (start < end).then(|| {
            self.steps.push_mut(PathStep {
                waited_for,
                start,
                end,
                span: None,
                host_span: None,
                held_next_by: None,
                time: self.skips.weigh(start..end),
            })
        })
    }

    fn through_host(&mut self, timeline: &Timeline, index: usize) -> Option<Place> {
        let span = &timeline.host[index];
        let waited_for = match (span.woken_by, span.activity) {
            (Some(Waker::Operation(operation)), _) => return Some(Place::Device(operation, None)),
            (Some(Waker::Host(other)), _) => return Some(Place::Host(other)),
            (_, HostActivity::Work) => WaitedFor::HostWork,
            (_, HostActivity::Staging) => WaitedFor::Staging,
            (_, HostActivity::Allocation) => WaitedFor::Allocation,
            _ => WaitedFor::HostCalls,
        };
        if let Some(step) = self.back_to(span.start, waited_for) {
            step.host_span = Some(index);
        }
        span.previous.map(Place::Host)
    }

    fn through_device(
        &mut self,
        span: &Span,
        op: Option<&Op>,
        index: usize,
        reason: Option<Reason>,
    ) -> Option<Place> {
        let waited_for = match op.and_then(Op::work).map(DeviceOp::purpose) {
            Some(Purpose::Input) => WaitedFor::InputCopies,
            Some(Purpose::Output) => WaitedFor::OutputCopies,
            Some(Purpose::Compute) => WaitedFor::Kernels,
            Some(Purpose::HostFunction) => WaitedFor::Callbacks,
            Some(Purpose::Unknown) => WaitedFor::Unexplained,
            Some(Purpose::DeviceMemory) | None => WaitedFor::DeviceCopies,
        };
        if let Some(step) = self.back_to(span.start, waited_for) {
            step.span = Some(index);
            step.held_next_by = reason;
        }
        self.before(span)
    }

    /// The path goes on with the member that came last, on whichever GPU.
    fn through_meeting(
        &mut self,
        timeline: &Timeline,
        meeting: &Meeting,
        reason: Option<Reason>,
    ) -> Option<Place> {
        let last = meeting.last_to_arrive(timeline)?;
        if let Some(step) = self.back_to(meeting.began, WaitedFor::Collectives) {
            step.span = Some(last);
            step.held_next_by = reason;
        }
        if let Some(step) = self.back_to(timeline.spans[last].start, WaitedFor::AbsentRanks) {
            step.span = Some(last);
        }
        self.before(&timeline.spans[last])
    }

    fn before(&mut self, span: &Span) -> Option<Place> {
        // One that left its queue before it could start was not yet held up by what came later.
        match span.waited.filter(|wait| wait.until <= self.reached) {
            Some(wait) => {
                self.back_to(wait.until, WaitedFor::Handoffs);
                Some(Place::Device(wait.span, Some(wait.reason)))
            }
            None => {
                self.back_to(span.issued, WaitedFor::LaunchLatency);
                span.issued_by.map(Place::Host)
            }
        }
    }
}
