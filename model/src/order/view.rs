//! A view is what one host thread knows of the order of all work, and what it tells others with a
//! signal.

use std::collections::{BTreeMap, BTreeSet};

use index_vec::Idx;

use super::{
    Clock, Stamp,
    rules::{Frontier, Holder, StreamOrder},
    table::Sparse,
};
use crate::{
    Reason,
    program::{LaneId, Scope, ThreadId},
};

#[derive(Clone)]
pub(super) struct View {
    /// They leave out what the thread has waited for: all of its later work follows that anyway.
    pub(super) streams: StreamOrder<Clock>,
    pub(super) ended: Clock,
    /// By lane, how many operations the thread has issued.
    issued: BTreeMap<LaneId, u64>,
    /// What has changed since its last signal, and what it has told with those before.
    untold: BTreeSet<Holder>,
    told: Vec<(Holder, Clock)>,
    /// By thread, how much of what that one has told it has heard.
    heard: BTreeMap<ThreadId, usize>,
}

/// What a thread knew at one of its signals.
pub(super) struct Message {
    pub(super) sender: ThreadId,
    /// How much it had told by then.
    told: usize,
    ended: Clock,
}

impl View {
    pub(super) fn new(streams: StreamOrder<Clock>) -> Self {
        let (ended, issued, untold, told, heard) = Default::default();
        Self { streams, ended, issued, untold, told, heard }
    }

    /// Shows `visit` the new operation, what its stream puts before it, and what has ended.
    pub(super) fn issue(
        &mut self,
        thread: ThreadId,
        lane: LaneId,
        visit: impl FnOnce(Stamp, &Clock, &Clock),
    ) {
        let count = self.issued.entry(lane).or_default();
        *count += 1;
        let stamp = Stamp { thread, lane, count: *count };
        let clock = self.streams.enter(lane, &self.ended);
        visit(stamp, clock, &self.ended);
        clock.see(stamp);
    }

    pub(super) fn await_scope(&mut self, scope: Scope) {
        let awaited = self.streams.awaited(scope, &self.ended);
        self.ended.learn(&awaited);
    }

    pub(super) fn note_change(&mut self, holder: Holder) {
        self.untold.insert(holder);
    }

    pub(super) fn tell(&mut self, sender: ThreadId) -> Message {
        for holder in std::mem::take(&mut self.untold) {
            self.told.push((holder, self.streams.held_by(holder).clone()));
        }
        Message { sender, told: self.told.len(), ended: self.ended.clone() }
    }

    pub(super) fn hear(&mut self, message: &Message, sender: &Self) {
        let heard = self.heard.entry(message.sender).or_default();
        for (holder, clock) in sender.told.get(*heard..message.told).unwrap_or_default() {
            if !self.streams.held_by(*holder).includes(clock) {
                self.streams.absorb(*holder, clock, &self.ended);
                self.untold.insert(*holder);
            }
        }
        *heard = message.told.max(*heard);
        self.ended.learn(&message.ended);
    }
}

impl Frontier for Clock {
    /// What has ended.
    type Context = Self;
    type Table<Id: Idx, T: Clone + Default> = Sparse<Id, T>;

    fn join(&mut self, other: &Self, _: Reason, _: &Self) {
        self.learn(other);
    }

    fn is_over(&self, ended: &Self) -> bool {
        ended.includes(self)
    }
}
