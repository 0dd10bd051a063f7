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
use crate::{Host, Time, Unit, program::ThreadId};

/// A graph's commands are laid out beforehand, so this many of its nodes take the room of one call.
const NODES_PER_ENTRY: u64 = 64;
/// This many tasks take longer than any delay in fetching the next.
const BACKLOG: usize = 8;

/// The GPU keeps this many of an engine's queues loaded. More than that take turns.
const LOADED_QUEUES: u32 = 2;

struct Queue {
    pool: PoolId,
    waiting: VecDeque<TaskId>,
    /// Whether the head is accounted for: an event will wake it, or it is with an engine.
    head_taken: bool,
    /// The room that unfinished tasks take, in graph nodes.
    outstanding: u64,
    blocked_threads: Vec<ThreadId>,
}

impl Queue {
    fn new(pool: PoolId) -> Self {
        Self {
            pool,
            waiting: VecDeque::new(),
            head_taken: false,
            outstanding: 0,
            blocked_threads: Vec::new(),
        }
    }
}

pub(super) struct Queues {
    queues: IndexVec<QueueId, Queue>,
    pools: IndexVec<PoolId, Pool>,
    last_used: IndexVec<FeederId, Option<QueueId>>,
    /// The queues that have been used so far.
    in_use: u64,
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
        let pool = |(id, &count): (PoolId, &usize)| {
            let pool = Pool::new(queues.next_idx(), count);
            queues.extend((0..count).map(|_| Queue::new(id)));
            pool
        };
        Self {
            pools: pools.iter_enumerated().map(pool).collect(),
            queues,
            last_used: (0..feeders).map(|_| None).collect(),
            in_use: 0,
            capacity: u64::from(depth) * NODES_PER_ENTRY,
        }
    }

    /// The queue that the driver uses for the next task on `path`.
    #[inline]
    pub(super) fn choose(&mut self, path: Path) -> QueueId {
        let (pool, last_used) = (&mut self.pools[path.pool], &mut self.last_used[path.feeder]);
        if last_used.is_none() && pool.has_unused() {
            self.in_use += 1;
        }
        *last_used.insert(pool.take(path.feeder, *last_used))
    }

    /// What keeping track of the queues adds to the next call on `path`.
    #[inline]
    pub(super) fn bookkeeping(&self, path: Path, costs: &Host) -> Time {
        let takes_over = path.unit.fed_with() == Unit::Sms
            && self.pools[path.pool].is_exhausted_for(path.feeder, self.last_used[path.feeder]);
        let takeover = if takes_over { costs.queue_takeover } else { Time::ZERO };
        takeover + costs.live_queue * self.in_use.saturating_sub(1)
    }

    /// From 0 to 1, how likely it is that a queue of this pool has to be loaded before its head goes.
    #[inline]
    pub(super) fn rotation(&self, pool: PoolId) -> f64 {
        let left_out = self.pools[pool].occupied.saturating_sub(LOADED_QUEUES);
        f64::from(left_out.min(LOADED_QUEUES)) / f64::from(LOADED_QUEUES)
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
        if queue.waiting.is_empty() {
            self.pools[queue.pool].occupied += 1;
        }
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
        let Some(&next) = queue.waiting.front() else {
            self.pools[queue.pool].occupied -= 1;
            return None;
        };
        if tasks[next].is_blocked() || tasks[next].ready_at > agenda.now() {
            self.offer(next, tasks, agenda);
            return None;
        }
        queue.head_taken = true;
        Some(next)
    }
}
