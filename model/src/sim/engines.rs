//! Copy engines, and the command processor that carries out inline copies.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    Machine,
    agenda::Happening,
    task::{TaskId, Ticket},
};
use crate::{Reason, Time, Unit};

/// Moves one copy at a time. Work from other streams waits, however small it is.
#[derive(Default)]
pub(super) struct Engine {
    busy: bool,
    /// The heads of its queues that are ready. The one issued first goes first.
    ready: BinaryHeap<Reverse<Ticket>>,
    last_lane: Option<u32>,
}

impl Machine<'_> {
    pub(super) fn request_engine(&mut self, task: TaskId) {
        let engine = &mut self.engines[self.tasks[task].path.engine as usize];
        if engine.busy {
            engine.ready.push(Reverse(Ticket { serial: self.tasks[task].serial, task }));
        } else {
            self.start_copy(task);
        }
    }

    pub(super) fn end_startup(&mut self, task: TaskId) {
        let copy = &self.tasks[task];
        match copy.work.route {
            Some(route) if copy.path.unit != Unit::CommandStream => {
                self.links.end_startup(route);
                self.start_flow(task, route, copy.bytes);
            }
            _ => self.end_copy(task),
        }
    }

    pub(super) fn end_copy(&mut self, task: TaskId) {
        let (path, serial) = (self.tasks[task].path, self.tasks[task].serial);
        // Its followers are released first, so that the next in its queue competes for the engine.
        self.finish(task);
        if self.advance_queue(path.queue, serial).is_some() {
            self.drain_queue(path.queue);
        }
        let engine = &mut self.engines[path.engine as usize];
        engine.busy = false;
        if let Some(Reverse(next)) = engine.ready.pop() {
            if self.tasks[next.task].work.lane != self.tasks[task].work.lane {
                self.held_up(next.task, Reason::Engine, serial);
            }
            self.start_copy(next.task);
        }
    }

    fn start_copy(&mut self, task: TaskId) {
        self.begin(task);
        let (copy, settings, now) = (&self.tasks[task], &self.profile.copy, self.agenda.now());
        let engine = &mut self.engines[copy.path.engine as usize];
        engine.busy = true;
        let switches =
            engine.last_lane.replace(copy.work.lane).is_some_and(|lane| lane != copy.work.lane);
        let startup = if copy.path.unit == Unit::CommandStream {
            settings.inline_startup + copy.bytes / self.links.inline_bandwidth()
        } else {
            let congestion =
                copy.work.route.map_or(0.0, |route| self.links.begin_startup(route, now));
            let when = |applies: bool, time: Time| if applies { time } else { Time::ZERO };
            copy.work.startup
                + when(copy.reads_semaphore, settings.semaphore)
                + when(switches, settings.stream_switch)
                + self.profile.link.loaded_delay.scaled(congestion)
        };
        self.agenda.schedule(now + startup, Happening::StartupDone.to(task));
    }
}
