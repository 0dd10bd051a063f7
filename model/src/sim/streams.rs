//! Streams, events and graphs. None of them takes time on the device: they only say which tasks
//! a new task must wait for.

use smallvec::SmallVec;

use super::{
    job::{Activity, Work},
    task::{Tasks, Ticket},
};
use crate::{Reason, StreamId, program::Program};

/// A task to wait for, and why.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) ticket: Ticket,
    pub(super) reason: Reason,
}

/// The tasks whose end means that everything in a stream so far has ended.
#[derive(Clone, Default)]
pub(super) struct Frontier {
    marks: SmallVec<[Mark; 2]>,
    /// The length after it was last pruned.
    pruned: usize,
}

impl Frontier {
    pub(super) fn pending(&self, tasks: &Tasks) -> impl Iterator<Item = Ticket> {
        self.marks.iter().map(|mark| mark.ticket).filter(|ticket| ticket.is_pending(tasks))
    }

    fn join(&mut self, other: &Self, reason: Reason, tasks: &Tasks) {
        self.marks.extend(other.pending(tasks).map(|ticket| Mark { ticket, reason }));
        // Pruning only once the length has doubled keeps each join cheap.
        if self.marks.len() > 2 * self.pruned + 4 {
            self.marks.retain(|mark| mark.ticket.is_pending(tasks));
            self.marks.sort_by_key(|mark| mark.ticket);
            self.marks.dedup_by_key(|mark| mark.ticket);
            self.pruned = self.marks.len();
        }
    }
}

#[derive(Default)]
struct Lane {
    frontier: Frontier,
    /// What its last task did.
    activity: Activity,
    device: u32,
    /// Whether it and the legacy default stream wait for each other.
    blocking: bool,
    /// Whether it has been used since the default stream was.
    ahead_of_default: bool,
    /// Whether it is in the list that a device synchronisation goes through.
    listed: bool,
    worked_since_record: bool,
    at_graph_start: bool,
}

pub(super) struct Streams {
    lanes: Vec<Lane>,
    events: Vec<Frontier>,
    default: Option<usize>,
    ahead_of_default: Vec<usize>,
    listed: Vec<usize>,
    /// By device: the lanes of the kernels issued back to back, and the last of these kernels.
    batches: Vec<(Vec<usize>, Frontier)>,
}

impl Streams {
    pub(super) fn new(program: &Program) -> Self {
        let is_stream = |lane: &crate::program::Lane| lane.launched_into.is_none();
        let default = program
            .lanes
            .iter()
            .position(|lane| is_stream(lane) && lane.stream.id == StreamId::DEFAULT);
        let default_device = default.map(|lane| program.lanes[lane].stream.device);
        let lanes = program.lanes.iter().map(|lane| Lane {
            device: lane.stream.device,
            blocking: is_stream(lane)
                && !lane.stream.non_blocking
                && default_device == Some(lane.stream.device),
            ..Lane::default()
        });
        Self {
            lanes: lanes.collect(),
            events: vec![Frontier::default(); program.events],
            default,
            ahead_of_default: Vec::new(),
            listed: Vec::new(),
            batches: vec![Default::default(); program.devices() as usize],
        }
    }

    /// Makes `ticket` the last task of its stream, and tells `depend` each task that it waits for.
    pub(super) fn append<'a>(
        &mut self,
        work: &Work,
        ticket: Ticket,
        signals_late: bool,
        tasks: &mut Tasks<'a>,
        mut depend: impl FnMut(&mut Tasks<'a>, Mark),
    ) {
        let index = work.lane as usize;
        if signals_late && work.activity != Activity::Compute {
            self.close_batch(work.device, tasks);
        }
        self.enter(index, tasks);
        let lane = &mut self.lanes[index];
        for &mark in &lane.frontier.marks {
            if mark.ticket.is_pending(tasks) {
                depend(tasks, mark);
            }
        }
        lane.frontier.marks.clear();
        lane.frontier.marks.push(Mark { ticket, reason: Reason::Stream });
        lane.frontier.pruned = 0;
        lane.activity = work.activity;
        lane.worked_since_record = true;
        if signals_late && work.activity == Activity::Compute {
            let (members, last) = &mut self.batches[work.device as usize];
            if !members.contains(&index) {
                members.push(index);
            }
            last.clone_from(&lane.frontier);
        }
    }

    /// Returns whether the stream had new work to mark.
    pub(super) fn record(&mut self, lane: usize, event: usize, tasks: &Tasks) -> bool {
        // An event makes the driver signal the kernel before it at once.
        self.close_batch(self.lanes[lane].device, tasks);
        self.enter(lane, tasks);
        self.events[event].clone_from(&self.lanes[lane].frontier);
        std::mem::take(&mut self.lanes[lane].worked_since_record)
    }

    pub(super) fn wait(&mut self, lane: usize, event: usize, tasks: &Tasks) {
        self.enter(lane, tasks);
        self.lanes[lane].frontier.join(&self.events[event], Reason::Event, tasks);
    }

    /// Starts each branch of a graph behind the stream that it is launched into.
    pub(super) fn fork(
        &mut self,
        lane: usize,
        branches: &[usize],
        events: &[usize],
        tasks: &Tasks,
    ) {
        self.enter(lane, tasks);
        for &branch in branches {
            self.lanes[branch].frontier = self.lanes[lane].frontier.clone();
            self.lanes[branch].at_graph_start = true;
        }
        events.iter().for_each(|&event| self.events[event] = Frontier::default());
    }

    /// Puts the stream that a graph was launched into behind all of its branches.
    pub(super) fn join(&mut self, lane: usize, branches: &[usize], tasks: &Tasks) {
        if !branches.is_empty() {
            self.lanes[lane].frontier = Frontier::default();
        }
        for &branch in branches {
            self.follow(lane, branch, Reason::Stream, tasks);
        }
        self.lanes[lane].activity = Activity::Compute;
        self.lanes[lane].worked_since_record = true;
    }

    /// Whether the next task of `lane` is the first of its branch.
    pub(super) fn take_graph_start(&mut self, lane: usize) -> bool {
        std::mem::take(&mut self.lanes[lane].at_graph_start)
    }

    /// What the stream was last given to do, unless it is idle.
    pub(super) fn busy_with(&self, lane: usize, tasks: &Tasks) -> Option<Activity> {
        let lane = &self.lanes[lane];
        lane.frontier.pending(tasks).next().map(|_| lane.activity)
    }

    pub(super) fn of_event(&self, event: usize) -> &Frontier {
        &self.events[event]
    }

    pub(super) fn of_stream(&mut self, lane: usize, tasks: &Tasks) -> &Frontier {
        if Some(lane) == self.default {
            self.enter(lane, tasks);
        }
        &self.lanes[lane].frontier
    }

    /// The unfinished work of one device, or of all.
    pub(super) fn of_device(&mut self, device: Option<u32>, tasks: &Tasks) -> Frontier {
        let mut all = Frontier::default();
        self.listed.retain(|&index| {
            let lane = &mut self.lanes[index];
            if device.is_none_or(|device| device == lane.device) {
                all.join(&lane.frontier, Reason::Stream, tasks);
            }
            lane.listed = lane.frontier.pending(tasks).next().is_some();
            lane.listed
        });
        all
    }

    /// Applies the legacy default stream's ordering before anything is added to a lane.
    #[inline]
    fn enter(&mut self, index: usize, tasks: &Tasks) {
        let lane = &mut self.lanes[index];
        if !std::mem::replace(&mut lane.listed, true) {
            self.listed.push(index);
        }
        let Some(default) = self.default.filter(|_| lane.blocking) else { return };
        if index == default {
            while let Some(other) = self.ahead_of_default.pop() {
                self.lanes[other].ahead_of_default = false;
                self.follow(default, other, Reason::DefaultStream, tasks);
            }
        } else if !std::mem::replace(&mut lane.ahead_of_default, true) {
            self.ahead_of_default.push(index);
            self.follow(index, default, Reason::DefaultStream, tasks);
        }
    }

    fn follow(&mut self, lane: usize, leader: usize, reason: Reason, tasks: &Tasks) {
        let [lane, leader] =
            self.lanes.get_disjoint_mut([lane, leader]).expect("a lane does not follow itself");
        lane.frontier.join(&leader.frontier, reason, tasks);
    }

    /// Kernels issued back to back signal together: what follows any waits for the last.
    fn close_batch(&mut self, device: u32, tasks: &Tasks) {
        let (members, last) = &mut self.batches[device as usize];
        for lane in members.drain(..) {
            self.lanes[lane].frontier.join(last, Reason::DelayedSignal, tasks);
        }
    }
}
