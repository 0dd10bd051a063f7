//! Hardware queues. Streams share them, and a task that must wait blocks those behind it.

mod pool;

use std::collections::VecDeque;

use index_vec::IndexVec;

use self::pool::Pool;
use super::{
    agenda::{Agenda, Event},
    ids::{FeederId, PoolId, QueueId, TaskId},
    job::{Job, Path},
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
    pools: IndexVec<PoolId, Pool>,
    last_used: IndexVec<FeederId, Option<QueueId>>,
    /// In graph nodes.
    capacity: u64,
}

fn room_for(job: &Job) -> u64 {
    if job.in_graph { 1 } else { NODES_PER_ENTRY }
}

impl Queues {
    /// `pools` gives the number of queues in each.
    pub(super) fn new(pools: &IndexVec<PoolId, usize>, feeders: usize, depth: u32) -> Self {
        let mut queues = IndexVec::new();
        let pool = |&count: &usize| {
            let pool = Pool::new(queues.next_idx(), count);
            queues.extend((0..count).map(|_| Queue::default()));
            pool
        };
        Self {
            pools: pools.iter().map(pool).collect(),
            queues,
            last_used: (0..feeders).map(|_| None).collect(),
            capacity: u64::from(depth) * NODES_PER_ENTRY,
        }
    }

    /// The queue that the driver uses for the next task on `path`.
    #[inline]
    pub(super) fn choose(&mut self, path: Path) -> QueueId {
        let last_used = &mut self.last_used[path.feeder];
        *last_used.insert(self.pools[path.pool].take(path.feeder, *last_used))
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
        let queue = &mut self.queues[tasks[task].queue];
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
        let queue = &mut self.queues[offered.queue];
        if !offered.is_blocked() && !queue.head_taken && queue.waiting.front() == Some(&task) {
            queue.head_taken = true;
            agenda.schedule(offered.ready_at.max(agenda.now()), Event::QueueReady(offered.queue));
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
