//! Applies CUDA's rules for streams, events, the legacy default stream and graphs.

use std::rc::Rc;

use index_vec::{Idx, IndexVec};

use super::table::Table;
use crate::{
    Reason, StreamId,
    program::{EventId, Graph, LaneId, Program, Scope},
};

/// Stands for all the work up to some point.
pub(crate) trait Frontier: Clone + Default {
    /// What it needs to know about that work.
    type Context;
    type Table<Id: Idx, T: Clone + Default>: Table<Id, T>;

    /// Takes in the work of `other`, which it must now wait for because of `reason`.
    fn join(&mut self, other: &Self, reason: Reason, context: &Self::Context);

    /// Whether it is known that nothing of it is left to wait for.
    fn is_over(&self, context: &Self::Context) -> bool;
}

/// What has a frontier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holder {
    Lane(LaneId),
    Event(EventId),
}

struct LaneKind {
    device: u32,
    /// Whether it and the legacy default stream wait for each other.
    blocking: bool,
}

#[derive(Clone, Default)]
struct LaneState<F> {
    frontier: F,
    /// Whether it has waited for all of the default stream's work so far.
    follows_default: bool,
    /// Whether it is in `ahead_of_default`.
    is_ahead: bool,
    /// Whether it is in `unfinished`.
    is_listed: bool,
    /// How often it has been added to.
    additions: u64,
    /// For a branch: the additions to its graph's stream at the fork.
    forked_at: u64,
}

/// What the next work of each stream must wait for.
#[derive(Clone)]
pub(crate) struct StreamOrder<F: Frontier> {
    kinds: Rc<IndexVec<LaneId, LaneKind>>,
    lanes: F::Table<LaneId, LaneState<F>>,
    events: F::Table<EventId, F>,
    default: Option<LaneId>,
    /// The blocking streams that have been used since the default stream was.
    ahead_of_default: Vec<LaneId>,
    /// The lanes that a device synchronisation goes through.
    unfinished: Vec<LaneId>,
}

impl<F: Frontier> StreamOrder<F> {
    pub(crate) fn new(program: &Program) -> Self {
        let default = program
            .lanes
            .position(|lane| lane.launched_into.is_none() && lane.stream.id == StreamId::DEFAULT);
        let default_device = default.map(|lane| program.lanes[lane].stream.device);
        let kinds = program.lanes.iter().map(|lane| LaneKind {
            device: lane.stream.device,
            blocking: lane.launched_into.is_none()
                && !lane.stream.non_blocking
                && default_device == Some(lane.stream.device),
        });
        Self {
            kinds: Rc::new(kinds.collect()),
            lanes: Table::of(program.lanes.len()),
            events: Table::of(program.events),
            default,
            ahead_of_default: Vec::new(),
            unfinished: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn frontier(&self, lane: LaneId) -> &F {
        &self.lanes[lane].frontier
    }

    #[inline]
    pub(crate) fn frontier_mut(&mut self, lane: LaneId) -> &mut F {
        &mut self.lanes[lane].frontier
    }

    pub(super) fn held_by(&self, holder: Holder) -> &F {
        match holder {
            Holder::Lane(lane) => self.frontier(lane),
            Holder::Event(event) => &self.events[event],
        }
    }

    /// Makes a lane wait for more than CUDA's rules ask.
    pub(crate) fn hold(&mut self, lane: LaneId, until: &F, reason: Reason, context: &F::Context) {
        self.lanes[lane].frontier.join(until, reason, context);
    }

    /// What something that is added to a lane now must wait for. The caller adds it to that.
    #[inline(always)]
    pub(crate) fn enter(&mut self, id: LaneId, context: &F::Context) -> &mut F {
        self.list(id);
        self.lanes[id].additions += 1;
        if let Some(default) = self.default
            && self.kinds[id].blocking
        {
            self.order_with_default(id, default, context);
        }
        &mut self.lanes[id].frontier
    }

    pub(crate) fn record(&mut self, lane: LaneId, event: EventId, context: &F::Context) {
        self.enter(lane, context);
        self.events[event].clone_from(&self.lanes[lane].frontier);
    }

    pub(crate) fn wait(&mut self, lane: LaneId, event: EventId, context: &F::Context) {
        self.enter(lane, context);
        self.lanes[lane].frontier.join(&self.events[event], Reason::Event, context);
    }

    /// Starts each branch of a graph behind the stream that it is launched into.
    pub(crate) fn fork(&mut self, graph: &Graph, context: &F::Context) {
        self.enter(graph.lane, context);
        for &branch in &graph.branches {
            self.list(branch);
            self.lanes[branch].frontier = self.lanes[graph.lane].frontier.clone();
            self.lanes[branch].forked_at = self.lanes[graph.lane].additions;
        }
        graph.events.iter().for_each(|&event| self.events[event] = F::default());
    }

    /// Puts the stream that a graph was launched into behind all of its branches.
    pub(crate) fn join(&mut self, graph: &Graph, context: &F::Context) {
        let Some(&first) = graph.branches.first() else { return };
        // The branches stand for all that came before them, unless another thread has added to it.
        if self.lanes[first].forked_at == self.lanes[graph.lane].additions {
            self.lanes[graph.lane].frontier = F::default();
        }
        self.note_addition(graph.lane);
        for &branch in &graph.branches {
            self.follow(graph.lane, branch, Reason::Stream, context);
        }
    }

    /// What a synchronisation waits for. Only that of the default stream involves other streams.
    pub(crate) fn awaited(&mut self, scope: Scope, context: &F::Context) -> F {
        match scope {
            Scope::Lane(lane) if Some(lane) == self.default => self.enter(lane, context).clone(),
            Scope::Lane(lane) => self.lanes[lane].frontier.clone(),
            Scope::Event(event) => self.events[event].clone(),
            Scope::Device(device) => self.unfinished_on(|own| own == device, context),
            Scope::All => self.unfinished_on(|_| true, context),
        }
    }

    /// Takes in calls that another host thread has made.
    pub(super) fn absorb(&mut self, holder: Holder, theirs: &F, context: &F::Context) {
        match holder {
            Holder::Lane(id) => {
                self.lanes[id].frontier.join(theirs, Reason::Stream, context);
                self.lanes[id].follows_default = false;
                self.note_addition(id);
            }
            Holder::Event(event) => self.events[event].join(theirs, Reason::Event, context),
        }
    }

    fn unfinished_on(&mut self, is_awaited: impl Fn(u32) -> bool, context: &F::Context) -> F {
        let mut all = F::default();
        self.unfinished.retain(|&id| {
            let lane = &mut self.lanes[id];
            if is_awaited(self.kinds[id].device) {
                all.join(&lane.frontier, Reason::Stream, context);
            }
            lane.is_listed = !lane.frontier.is_over(context);
            lane.is_listed
        });
        all
    }

    fn order_with_default(&mut self, id: LaneId, default: LaneId, context: &F::Context) {
        if id == default {
            while let Some(other) = self.ahead_of_default.pop() {
                self.lanes[other].is_ahead = false;
                self.lanes[other].follows_default = false;
                self.follow(default, other, Reason::DefaultStream, context);
            }
        } else if !std::mem::replace(&mut self.lanes[id].follows_default, true) {
            self.list_as_ahead(id);
            self.follow(id, default, Reason::DefaultStream, context);
        }
    }

    /// Notes work that reaches a lane by another way than [`Self::enter`].
    fn note_addition(&mut self, id: LaneId) {
        self.lanes[id].additions += 1;
        self.list(id);
        if Some(id) == self.default {
            self.ahead_of_default
                .iter()
                .for_each(|&other| self.lanes[other].follows_default = false);
        } else if self.kinds[id].blocking {
            self.list_as_ahead(id);
        }
    }

    #[inline]
    fn list(&mut self, id: LaneId) {
        if !std::mem::replace(&mut self.lanes[id].is_listed, true) {
            self.unfinished.push(id);
        }
    }

    fn list_as_ahead(&mut self, id: LaneId) {
        if !std::mem::replace(&mut self.lanes[id].is_ahead, true) {
            self.ahead_of_default.push(id);
        }
    }

    fn follow(&mut self, lane: LaneId, leader: LaneId, reason: Reason, context: &F::Context) {
        let mut frontier = std::mem::take(&mut self.lanes[lane].frontier);
        frontier.join(&self.lanes[leader].frontier, reason, context);
        self.lanes[lane].frontier = frontier;
    }
}
