//! Finds what is sure to have ended before each operation starts, whatever the timing.
//!
//! The calls of two host threads come in no fixed order. So each thread applies the rules to its own
//! calls, and learns of another's only through a signal.

use std::collections::BTreeMap;

use index_vec::{IndexVec, index_vec};

use super::{
    Clock, Stamp,
    rules::{Holder, StreamOrder},
    view::{Message, View},
};
use crate::{
    Site,
    program::{
        Call, EventId, Interleaving, Management, Program, Scope, SemaphoreId, Step, ThreadId,
    },
    schedule::{DeviceOp, Returns},
};

/// Something that takes a place in a stream, as it is issued.
pub struct Issued<'a> {
    pub site: Site,
    pub stamp: Stamp,
    /// What ends before it starts: by its stream's order, and because its thread has waited.
    pub after: [&'a Clock; 2],
}

impl Issued<'_> {
    pub fn follows(&self, earlier: Stamp) -> bool {
        self.after.iter().any(|clock| clock.has_seen(earlier))
    }
}

/// What a thread does.
pub enum Seen<'a> {
    Work(&'a DeviceOp, Issued<'a>),
    /// With its place in a stream, if it is stream-ordered.
    Management(Management, Option<Issued<'a>>),
    /// A call of any kind is over.
    Returned(&'a Call<'a>),
}

impl Seen<'_> {
    /// Its place in a stream, if it takes one.
    pub fn issued(&self) -> Option<&Issued<'_>> {
        match self {
            Self::Work(_, issued) => Some(issued),
            Self::Management(_, issued) => issued.as_ref(),
            Self::Returned(_) => None,
        }
    }
}

/// Shows `visit` each call of all threads, and what its thread knows to have ended by then.
pub fn follow(program: &Program, mut visit: impl FnMut(Seen, &Clock)) {
    let view = View::new(StreamOrder::new(program));
    let mut follower = Follower {
        program,
        views: program.threads().map(|_| view.clone()).collect(),
        semaphores: (0..program.semaphores).map(|_| Semaphore::default()).collect(),
        is_contested: contested_events(program),
    };
    for call in &program.calls {
        if let Step::Signal(semaphore) = call.step {
            follower.semaphores[semaphore].signals.entry(call.thread).or_default();
        }
    }
    // Which signal an await takes is open until the other threads have sent all that they can.
    let mut threads = Interleaving::new(program);
    let mut next_await = None;
    loop {
        threads.run(|id| {
            let has_its_turn = next_await.take_if(|next| *next == id).is_some();
            follower.make(&program.calls[id], has_its_turn, &mut visit)
        });
        next_await = threads.blocked().find(|&id| follower.has_signal_for(&program.calls[id]));
        if next_await.is_none() {
            return;
        }
    }
}

#[derive(Default)]
struct Semaphore {
    /// By thread: what it knew at each of its signals.
    signals: BTreeMap<ThreadId, Vec<Message>>,
    /// By thread: how many signals it has taken.
    taken: BTreeMap<ThreadId, usize>,
}

impl Semaphore {
    fn sent(&self) -> usize {
        self.signals.values().map(Vec::len).sum()
    }

    fn has_signal(&self) -> bool {
        self.sent() > self.taken.values().sum::<usize>()
    }

    /// Takes a signal. Gives the last one of each thread without which the taker could not be here.
    fn take(&mut self, taker: ThreadId) -> impl Iterator<Item = &Message> {
        let taken = self.taken.entry(taker).or_default();
        *taken += 1;
        let needed = *taken;
        let sent = self.sent();
        self.signals
            .values()
            .filter_map(move |own| own.get(needed.checked_sub(sent - own.len() + 1)?))
    }
}

struct Follower<'p> {
    program: &'p Program<'p>,
    views: IndexVec<ThreadId, View>,
    semaphores: IndexVec<SemaphoreId, Semaphore>,
    is_contested: IndexVec<EventId, bool>,
}

impl Follower<'_> {
    /// Returns false if the thread is blocked.
    fn make(
        &mut self,
        call: &Call,
        has_its_turn: bool,
        visit: &mut impl FnMut(Seen, &Clock),
    ) -> bool {
        let Call { thread, site, step, .. } = *call;
        let view = &mut self.views[thread];
        match step {
            Step::Issue { lane, work } => {
                if work.returns() == Returns::WhenDrainedAndStaged {
                    view.await_scope(Scope::Lane(lane));
                }
                view.issue(thread, lane, |stamp, before, ended| {
                    visit(Seen::Work(work, Issued { site, stamp, after: [before, ended] }), ended)
                });
                if work.returns() == Returns::WhenDone {
                    view.ended.learn(view.streams.frontier(lane));
                }
            }
            Step::Manage(management @ Management { lane: Some(lane), .. }) => {
                view.issue(thread, lane, |stamp, before, ended| {
                    let issued = Issued { site, stamp, after: [before, ended] };
                    visit(Seen::Management(management, Some(issued)), ended)
                });
            }
            Step::Manage(management) => {
                if let Some(scope) = management.awaits {
                    view.await_scope(scope);
                }
                visit(Seen::Management(management, None), &view.ended);
            }
            Step::Record { lane, event } => view.streams.record(lane, event, &view.ended),
            Step::Wait { event, .. } | Step::Sync(Scope::Event(event))
                if self.is_contested[event] => {}
            Step::Wait { lane, event } => view.streams.wait(lane, event, &view.ended),
            Step::Sync(scope) => view.await_scope(scope),
            Step::Compute(_) => {}
            Step::Signal(id) => {
                self.semaphores[id].signals.entry(thread).or_default().push(view.tell(thread));
            }
            Step::Await(id) => {
                let semaphore = &mut self.semaphores[id];
                if !semaphore.has_signal() || (semaphore.signals.len() > 1 && !has_its_turn) {
                    return false;
                }
                for message in semaphore.take(thread) {
                    // A thread learns nothing from itself.
                    let both = [thread.index(), message.sender.index()];
                    if let Ok([view, sender]) = self.views.raw.get_disjoint_mut(both) {
                        view.hear(message, sender);
                    }
                }
            }
            Step::Fork(graph) => view.streams.fork(&self.program.graphs[graph], &view.ended),
            Step::Join(graph) => view.streams.join(&self.program.graphs[graph], &view.ended),
        }
        self.note_changes(call);
        visit(Seen::Returned(call), &self.views[thread].ended);
        true
    }

    /// Notes what its thread's next signal must tell.
    fn note_changes(&mut self, call: &Call) {
        if self.semaphores.is_empty() {
            return;
        }
        let view = &mut self.views[call.thread];
        let lane = match call.step {
            Step::Issue { lane, .. }
            | Step::Wait { lane, .. }
            | Step::Manage(Management { lane: Some(lane), .. })
            | Step::Sync(Scope::Lane(lane)) => lane,
            Step::Record { lane, event } => {
                view.note_change(Holder::Event(event));
                lane
            }
            Step::Fork(graph) | Step::Join(graph) => self.program.graphs[graph].lane,
            Step::Manage(_)
            | Step::Sync(_)
            | Step::Compute(_)
            | Step::Signal(_)
            | Step::Await(_) => return,
        };
        view.note_change(Holder::Lane(lane));
    }

    fn has_signal_for(&self, call: &Call) -> bool {
        matches!(call.step, Step::Await(id) if self.semaphores[id].has_signal())
    }
}

/// The events that several threads use and that are recorded on several streams. One thread may
/// replace the record that another means to wait for, so these guarantee nothing.
fn contested_events(program: &Program) -> IndexVec<EventId, bool> {
    let mut first_thread: IndexVec<EventId, _> = index_vec![None; program.events];
    let mut first_lane: IndexVec<EventId, _> = index_vec![None; program.events];
    let mut several: IndexVec<EventId, _> = index_vec![(false, false); program.events];
    for call in &program.calls {
        let (Step::Record { event, .. }
        | Step::Wait { event, .. }
        | Step::Sync(Scope::Event(event))) = call.step
        else {
            continue;
        };
        let (threads, lanes) = &mut several[event];
        *threads |= *first_thread[event].get_or_insert(call.thread) != call.thread;
        if let Step::Record { lane, .. } = call.step {
            *lanes |= *first_lane[event].get_or_insert(lane) != lane;
        }
    }
    several.into_iter().map(|(threads, lanes)| threads && lanes).collect()
}
