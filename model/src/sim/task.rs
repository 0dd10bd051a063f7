//! An operation in flight, from its issue to its end.

use smallvec::SmallVec;

use super::{
    Machine,
    job::{Path, Work},
    slab::Slab,
    streams::Mark,
};
use crate::{Bytes, Reason, Time, Unit};

pub(super) type TaskId = u32;
pub(super) type Tasks<'a> = Slab<Task<'a>>;

/// A reference to a task that stays safe to hold after the task has ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    /// The position in the order of issue, which is also the task's index on the timeline.
    pub(super) serial: u64,
    pub(super) task: TaskId,
}

impl Ticket {
    #[inline]
    pub(super) fn is_pending(self, tasks: &Tasks) -> bool {
        tasks[self.task].serial == self.serial
    }
}

/// What goes on when a task ends.
#[derive(Clone, Copy)]
pub(super) enum Waiter {
    Task(TaskId, Reason),
    Thread(u32),
}

pub(super) struct Task<'a> {
    pub(super) serial: u64,
    pub(super) work: &'a Work,
    pub(super) path: Path,
    /// Less than the work's bytes for one piece of a staged copy.
    pub(super) bytes: Bytes,
    /// The tasks that must still end before this one may go.
    pub(super) blockers: u32,
    /// The engine whose commands it travels with. An inline copy follows the task before it.
    channel: Unit,
    /// When the signals that it has had so far will all have arrived.
    pub(super) ready_at: Time,
    /// A start-up that does not hold an engine.
    pub(super) latency: Time,
    pub(super) reads_semaphore: bool,
    /// The routes on which its bytes are still moving.
    pub(super) flows: u32,
    /// Its place in the block scheduler, once it runs there.
    pub(super) launch: u32,
    pub(super) waiters: SmallVec<[Waiter; 2]>,
}

const ENDED: u64 = u64::MAX;

impl<'a> Machine<'a> {
    /// Sends `bytes` of `work` down `path`, after whatever its stream has to wait for.
    pub(super) fn issue(
        &mut self,
        thread: usize,
        work: &'a Work,
        path: Path,
        bytes: Bytes,
    ) -> Ticket {
        let (now, lane) = (self.agenda.now(), work.lane as usize);
        let mut latency = if path.unit == Unit::Sms { work.startup } else { Time::ZERO };
        if self.streams.take_graph_start(lane) {
            latency += self.profile.kernel.graph_startup;
        }
        let serial = self.tasks_issued;
        self.tasks_issued += 1;
        let mut delay = self.profile.queues.submit_latency;
        if !self.has_backlog(path.queue) {
            delay += self.profile.link.loaded_delay.scaled(self.links.congestion(work.device, now));
        }
        let task = self.tasks.insert(|| Task {
            serial,
            work,
            path,
            bytes,
            blockers: 0,
            channel: if path.unit == Unit::CommandStream { Unit::Sms } else { path.unit },
            ready_at: now + delay + latency,
            latency,
            reads_semaphore: false,
            flows: 0,
            launch: 0,
            waiters: SmallVec::new(),
        });
        let ticket = Ticket { serial, task };
        if let Some(recorder) = &mut self.recorder {
            recorder.issued(
                thread,
                work,
                self.program.lanes[lane].stream.id,
                path.unit,
                bytes,
                now,
            );
        }
        let tasks = &mut self.tasks;
        let signals_late = self.profile.queues.delayed_signal;
        self.streams.append(work, ticket, signals_late, tasks, |tasks, Mark { ticket, reason }| {
            let channel = tasks[ticket.task].channel;
            if path.unit == Unit::CommandStream && reason == Reason::Stream {
                tasks[task].channel = channel;
            }
            tasks[ticket.task].waiters.push(Waiter::Task(task, reason));
            tasks[task].blockers += 1;
            tasks[task].reads_semaphore |= channel != path.unit;
        });
        self.enqueue(task);
        ticket
    }

    /// Notes that a task has begun to use an engine or the SMs.
    #[inline]
    pub(super) fn begin(&mut self, task: TaskId) {
        let now = self.agenda.now();
        self.first_start = self.first_start.min(now);
        if let Some(recorder) = &mut self.recorder {
            recorder.started(self.tasks[task].serial, now);
        }
    }

    /// Notes, for the timeline, that until now `task` was held up by the task `by`.
    #[inline]
    pub(super) fn held_up(&mut self, task: TaskId, reason: Reason, by: u64) {
        if let Some(recorder) = &mut self.recorder {
            recorder.waited(self.tasks[task].serial, reason, by, self.agenda.now());
        }
    }

    /// Ends a task, and releases whatever waited for it.
    pub(super) fn finish(&mut self, task: TaskId) {
        let now = self.agenda.now();
        let ended = &mut self.tasks[task];
        let (work, queue) = (ended.work, ended.path.queue);
        let serial = std::mem::replace(&mut ended.serial, ENDED);
        self.last_end = now;
        if let Some(recorder) = &mut self.recorder {
            recorder.ended(serial, now);
        }
        for index in 0..self.tasks[task].waiters.len() {
            match self.tasks[task].waiters[index] {
                Waiter::Thread(thread) => self.unblock(thread as usize, serial),
                Waiter::Task(next, reason) => {
                    let arrival = now + self.signal_time(task, next);
                    let waiting = &mut self.tasks[next];
                    waiting.blockers -= 1;
                    if arrival + waiting.latency >= waiting.ready_at {
                        waiting.ready_at = arrival + waiting.latency;
                        self.held_up(next, reason, serial);
                    }
                    self.offer(next);
                }
            }
        }
        self.vacate(queue, work, serial);
        self.tasks.release(task);
    }

    /// How long the news that `task` has ended takes to reach `next`.
    #[inline]
    fn signal_time(&self, task: TaskId, next: TaskId) -> Time {
        let (queues, task, next) = (&self.profile.queues, &self.tasks[task], &self.tasks[next]);
        let handoff = match (task.channel, next.channel) {
            _ if task.work.device != next.work.device => queues.kernel_handoff,
            (from, to) if from == to => Time::ZERO,
            (Unit::CopyEngine(_), Unit::CopyEngine(_)) => queues.copy_handoff,
            _ => queues.kernel_handoff,
        };
        if task.path.unit == Unit::CommandStream {
            handoff + self.profile.copy.inline_flush
        } else {
            handoff
        }
    }
}
