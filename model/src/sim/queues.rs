//! Hardware queues. Streams share them, and a task that must wait blocks those behind it.

use std::collections::VecDeque;

use index_vec::IndexVec;

use super::{
    agenda::{Agenda, Event},
    ids::{QueueId, TaskId},
    job::Job,
    tasks::Tasks,
};
use crate::program::ThreadId;

/// A graph's commands are laid out beforehand, so this many of its nodes take the room of one call.
const NODES_PER_ENTRY: u64 = 64;
/// This many tasks take longer than any delay in fetching the next.
const BACKLOG: usize = 8;

#[derive(Default)]
struct Queue {
    waiting: VecDeque<TaskId>,
    /// Whether the head is accounted for: an event will wake it, or it is with an engine.
    head_taken: bool,
    /// The room that unfinished tasks take, in graph nodes.
    outstanding: u64,
    blocked_threads: Vec<ThreadId>,
}

pub(super) struct Queues {
    queues: IndexVec<QueueId, Queue>,
    /// In graph nodes.
    capacity: u64,
}

fn room_for(job: &Job) -> u64 {
    if job.in_graph { 1 } else { NODES_PER_ENTRY }
}

impl Queues {
    pub(super) fn new(count: usize, depth: u32) -> Self {
        Self {
            queues: (0..count).map(|_| Queue::default()).collect(),
            capacity: u64::from(depth) * NODES_PER_ENTRY,
        }
    }

    /// Whether a queue can take another task. If not, `thread` is noted as waiting until it can.
    #[inline]
    pub(super) fn has_room(&mut self, id: QueueId, thread: ThreadId) -> bool {
        let queue = &mut self.queues[id];
        let has_room = queue.outstanding < self.capacity;
        if !has_room {
            queue.blocked_threads.push(thread);
        }
        has_room
    }

    /// Whether a new task's commands will be fetched while it waits behind others anyway.
    #[inline]
    pub(super) fn has_backlog(&self, id: QueueId) -> bool {
        self.queues[id].waiting.len() >= BACKLOG
    }

    #[inline]
    pub(super) fn push(&mut self, task: TaskId, tasks: &Tasks, agenda: &mut Agenda) {
        let queue = &mut self.queues[tasks[task].path.queue];
        queue.waiting.push_back(task);
        queue.outstanding += room_for(tasks[task].job);
        self.offer(task, tasks, agenda);
    }

    /// Gives back the room of a task that has ended, and gives the threads that waited for room.
    #[inline]
    pub(super) fn vacate(&mut self, id: QueueId, job: &Job) -> impl Iterator<Item = ThreadId> {
        let queue = &mut self.queues[id];
        queue.outstanding -= room_for(job);
        std::iter::from_fn(|| queue.blocked_threads.pop())
    }

    /// Sets `task` going if it is at the head of its queue and nothing blocks it.
    #[inline]
    pub(super) fn offer(&mut self, task: TaskId, tasks: &Tasks, agenda: &mut Agenda) {
        let offered = &tasks[task];
        let queue = &mut self.queues[offered.path.queue];
        if !offered.is_blocked() && !queue.head_taken && queue.waiting.front() == Some(&task) {
            queue.head_taken = true;
            agenda.schedule(
                offered.ready_at.max(agenda.now()),
                Event::QueueReady(offered.path.queue),
            );
        }
    }

    #[inline]
    pub(super) fn head(&self, id: QueueId) -> Option<TaskId> {
        self.queues[id].waiting.front().copied()
    }

    /// Removes the head. Gives the next if it is ready: the caller sends it on.
    #[inline]
    pub(super) fn advance(
        &mut self,
        id: QueueId,
        tasks: &Tasks,
        agenda: &mut Agenda,
    ) -> Option<TaskId> {
        let queue = &mut self.queues[id];
        queue.waiting.pop_front();
        queue.head_taken = false;
        let next = *queue.waiting.front()?;
        if tasks[next].is_blocked() || tasks[next].ready_at > agenda.now() {
            self.offer(next, tasks, agenda);
            return None;
        }
        queue.head_taken = true;
        Some(next)
    }
}
