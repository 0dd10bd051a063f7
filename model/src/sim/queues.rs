//! Hardware queues. Streams share them, and a task that must wait blocks those behind it.

use std::collections::VecDeque;

use super::{Machine, agenda::Happening, job::Work, task::TaskId};
use crate::{Reason, Unit};

/// A graph's commands are laid out beforehand, so this many of its nodes take the room of one call.
const NODES_PER_ENTRY: u64 = 64;
/// This many tasks take longer than any delay in fetching the next.
const BACKLOG: usize = 8;

#[derive(Default)]
pub(super) struct Queue {
    waiting: VecDeque<TaskId>,
    /// Whether the head is accounted for: an event will wake it, or it is with an engine.
    head_taken: bool,
    /// The room that unfinished tasks take, in graph nodes.
    outstanding: u64,
    blocked_threads: Vec<u32>,
}

fn room_for(work: &Work) -> u64 {
    if work.in_graph { 1 } else { NODES_PER_ENTRY }
}

impl Machine<'_> {
    /// Whether `queue` can take another task. If not, `thread` is woken when it can.
    #[inline]
    pub(super) fn has_room(&mut self, queue: u32, thread: usize) -> bool {
        let queue = &mut self.queues[queue as usize];
        let has_room = queue.outstanding < u64::from(self.profile.queues.depth) * NODES_PER_ENTRY;
        if !has_room {
            queue.blocked_threads.push(thread as u32);
        }
        has_room
    }

    /// Whether a new task's commands will be fetched while it waits behind others anyway.
    pub(super) fn has_backlog(&self, queue: u32) -> bool {
        self.queues[queue as usize].waiting.len() >= BACKLOG
    }

    #[inline]
    pub(super) fn enqueue(&mut self, task: TaskId) {
        let queue = &mut self.queues[self.tasks[task].path.queue as usize];
        queue.waiting.push_back(task);
        queue.outstanding += room_for(self.tasks[task].work);
        self.offer(task);
    }

    /// Gives back the room of the task `ended`.
    #[inline]
    pub(super) fn vacate(&mut self, queue: u32, work: &Work, ended: u64) {
        self.queues[queue as usize].outstanding -= room_for(work);
        while let Some(thread) = self.queues[queue as usize].blocked_threads.pop() {
            self.unblock(thread as usize, ended);
        }
    }

    /// Sets `task` going if it is at the head of its queue and nothing blocks it.
    #[inline]
    pub(super) fn offer(&mut self, task: TaskId) {
        let offered = &self.tasks[task];
        let queue = &mut self.queues[offered.path.queue as usize];
        if offered.blockers == 0 && !queue.head_taken && queue.waiting.front() == Some(&task) {
            queue.head_taken = true;
            let at = offered.ready_at.max(self.agenda.now());
            self.agenda.schedule(at, Happening::QueueReady.to(offered.path.queue));
        }
    }

    /// Sends on the head of a queue, which is ready, and whatever is ready behind it.
    pub(super) fn drain_queue(&mut self, queue: u32) {
        let mut ready = self.queues[queue as usize].waiting.front().copied();
        while let Some(task) = ready {
            if self.tasks[task].path.unit != Unit::Sms {
                // A copy keeps its place in the queue until it is done.
                return self.request_engine(task);
            }
            ready = self.advance_queue(queue, self.tasks[task].serial);
            self.launch(task);
        }
    }

    /// Removes the head, whose serial is `head`. Gives the next if it is ready: the caller sends it on.
    #[inline]
    pub(super) fn advance_queue(&mut self, index: u32, head: u64) -> Option<TaskId> {
        let queue = &mut self.queues[index as usize];
        let left = queue.waiting.pop_front().expect("the head is in its queue");
        queue.head_taken = false;
        let next = *queue.waiting.front()?;
        if self.tasks[next].blockers > 0 || self.tasks[next].ready_at > self.agenda.now() {
            self.offer(next);
            return None;
        }
        queue.head_taken = true;
        if self.tasks[left].work.lane != self.tasks[next].work.lane {
            self.held_up(next, Reason::Queue, head);
        }
        Some(next)
    }
}
