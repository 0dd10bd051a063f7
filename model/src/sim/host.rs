//! Host threads. Each makes its calls in order, pays for them, and blocks where CUDA would.

mod calls;
mod staging;

use std::collections::VecDeque;

use staging::Stager;

use super::{
    Machine,
    agenda::Happening,
    job::{Job, Path, Work},
    task::{Ticket, Waiter},
};
use crate::{
    Bandwidth, HostActivity, Site, Time, Waker,
    program::{Call, Cursor, Program},
};

const SYNCS_KEPT: usize = 64;

/// What a thread does when it next runs. `at` is the index of an instruction.
#[derive(Clone, Copy)]
enum Step {
    Fetch,
    /// Try the call again, after being blocked.
    Retry {
        at: usize,
    },
    /// The driver decides how to send a small input copy.
    Choose {
        at: usize,
    },
    /// The call has been paid for, and its work goes to the GPU.
    Submit {
        at: usize,
        path: Path,
    },
    /// Go on with a staged copy.
    Stage {
        at: usize,
    },
    /// The awaited work is done. `counts` if the schedule asked for this synchronisation.
    Wake {
        counts: bool,
    },
    NoteSync,
    /// The main thread waits for the others, then for the devices.
    Join,
    WakeAtEnd,
    End,
    Done,
}

/// How a step leaves its thread.
enum Progress {
    Ready,
    Busy(Time, HostActivity),
    /// In the driver, which serves one thread at a time for each GPU.
    Calling(Time, u32),
    Blocked,
}

struct Thread {
    cursor: Cursor,
    step: Step,
    site: Option<Site>,
    /// How many wake-ups it needs before it runs again.
    awaited: u32,
    /// The lane of its last call, if that issued work.
    last_lane: Option<u32>,
    in_graph: bool,
    stager: Stager,
}

#[derive(Default)]
struct Semaphore {
    count: u64,
    waiting: VecDeque<usize>,
}

pub(super) struct Hosts {
    threads: Vec<Thread>,
    /// The threads besides the main one that have not finished.
    others_running: usize,
    semaphores: Vec<Semaphore>,
    /// By device.
    driver_free_at: Vec<Time>,
    /// How fast this program's pageable input is staged.
    staging_rate: Bandwidth,
}

impl Hosts {
    pub(super) fn new(program: &Program, staging_rate: Bandwidth) -> Self {
        let thread = |&entry: &usize| Thread {
            cursor: Cursor::new(entry),
            step: Step::Fetch,
            site: None,
            awaited: 0,
            last_lane: None,
            in_graph: false,
            stager: Stager::default(),
        };
        Self {
            threads: program.entries.iter().map(thread).collect(),
            others_running: program.entries.len() - 1,
            semaphores: (0..program.semaphores).map(|_| Semaphore::default()).collect(),
            driver_free_at: vec![Time::ZERO; program.devices() as usize],
            staging_rate,
        }
    }

    /// The instruction at which a thread is still blocked.
    pub(super) fn stuck_at(&self) -> Option<usize> {
        self.threads.iter().find_map(|thread| match thread.step {
            Step::Retry { at } => Some(at),
            _ => None,
        })
    }
}

impl<'a> Machine<'a> {
    /// Runs a thread until it blocks or something else is due.
    pub(super) fn run_thread(&mut self, thread: usize) {
        loop {
            let progress = self.take_step(thread);
            let now = self.agenda.now();
            let (until, activity) = match progress {
                Progress::Ready => continue,
                Progress::Blocked => return,
                Progress::Busy(time, activity) => (now + time, activity),
                Progress::Calling(time, _) if self.hosts.others_running == 0 && thread == 0 => {
                    (now + time, HostActivity::Call)
                }
                Progress::Calling(time, device) => {
                    let free_at = &mut self.hosts.driver_free_at[device as usize];
                    let start = now.max(*free_at);
                    *free_at = start + time.scaled(self.profile.host.lock_share);
                    (start + time, HostActivity::Call)
                }
            };
            if let Some(recorder) = &mut self.recorder {
                recorder.host(thread, self.hosts.threads[thread].site, activity, until, None);
            }
            if !self.agenda.skip_to(until) {
                return self.agenda.schedule(until, Happening::Host.to(thread as u32));
            }
        }
    }

    /// Tells a thread that the task with this serial, which it waited for, has ended.
    pub(super) fn unblock(&mut self, thread: usize, ended: u64) {
        self.hosts.threads[thread].awaited -= 1;
        if self.hosts.threads[thread].awaited == 0 {
            self.wake(thread, Some(Waker::Operation(ended as usize)));
        }
    }

    fn wake(&mut self, thread: usize, by: Option<Waker>) {
        let now = self.agenda.now();
        if let Some(recorder) = &mut self.recorder {
            recorder.host(thread, self.hosts.threads[thread].site, HostActivity::Blocked, now, by);
        }
        self.agenda.schedule(now, Happening::Host.to(thread as u32));
    }

    fn wake_by_thread(&mut self, thread: usize, waker: usize) {
        let by = self.recorder.as_ref().and_then(|recorder| recorder.latest_of(waker));
        self.wake(thread, by.map(Waker::Host));
    }

    #[inline]
    fn take_step(&mut self, index: usize) -> Progress {
        let (now, thread) = (self.agenda.now(), &mut self.hosts.threads[index]);
        let sync = Progress::Busy(self.profile.host.sync, HostActivity::Call);
        match std::mem::replace(&mut thread.step, Step::Fetch) {
            Step::Fetch => match thread.cursor.advance(&self.program.code) {
                Some(at) => self.call(index, at),
                None => self.exit(index),
            },
            Step::Retry { at } => self.call(index, at),
            Step::Choose { at } => self.choose_path(index, at),
            Step::Submit { at, path } => self.submit(index, at, path),
            Step::Stage { at } => self.stage(index, at),
            Step::Wake { counts } => {
                self.then(index, if counts { Step::NoteSync } else { Step::Fetch }, sync)
            }
            Step::NoteSync => {
                if index == 0 && self.outcome.syncs.len() < SYNCS_KEPT {
                    self.outcome.syncs.push(now);
                }
                Progress::Ready
            }
            Step::Join if self.hosts.others_running > 0 => {
                self.then(index, Step::Join, Progress::Blocked)
            }
            Step::Join => {
                self.outcome.issued = now;
                let all = self.streams.of_device(None, &self.tasks);
                self.block_on(index, &all, Step::WakeAtEnd)
            }
            Step::WakeAtEnd => self.then(index, Step::End, sync),
            Step::End | Step::Done => {
                self.outcome.total = now;
                self.then(index, Step::Done, Progress::Blocked)
            }
        }
    }

    fn exit(&mut self, thread: usize) -> Progress {
        self.hosts.threads[thread].site = None;
        if thread == 0 {
            return self.then(thread, Step::Join, Progress::Ready);
        }
        self.hosts.others_running -= 1;
        if self.hosts.others_running == 0 && matches!(self.hosts.threads[0].step, Step::Join) {
            self.wake_by_thread(0, thread);
        }
        self.then(thread, Step::Done, Progress::Blocked)
    }

    #[inline]
    fn submit(&mut self, thread: usize, at: usize, path: Path) -> Progress {
        let work = self.work_at(at);
        let ticket = self.issue(thread, work, path, work.bytes);
        match self.program.code[at].call {
            Call::Copy { copy, .. } if copy.blocking => {
                self.await_task(thread, ticket, Step::Wake { counts: false })
            }
            _ => Progress::Ready,
        }
    }

    /// Blocks a thread until all of `frontier` has ended.
    fn block_on(
        &mut self,
        thread: usize,
        frontier: &super::streams::Frontier,
        next: Step,
    ) -> Progress {
        let pending: smallvec::SmallVec<[Ticket; 4]> = frontier.pending(&self.tasks).collect();
        let mut progress = self.then(thread, next, Progress::Ready);
        for ticket in pending {
            progress = self.await_task(thread, ticket, next);
        }
        progress
    }

    /// Blocks a thread until a pending task has ended.
    fn await_task(&mut self, thread: usize, ticket: Ticket, next: Step) -> Progress {
        self.tasks[ticket.task].waiters.push(Waiter::Thread(thread as u32));
        self.hosts.threads[thread].awaited += 1;
        self.then(thread, next, Progress::Blocked)
    }

    #[inline]
    fn then(&mut self, thread: usize, next: Step, progress: Progress) -> Progress {
        self.hosts.threads[thread].step = next;
        progress
    }

    fn work_at(&self, at: usize) -> &'a Work {
        match &self.jobs[at] {
            Job::Work(work) => work,
            _ => unreachable!("every copy, kernel and memset is laid out as work"),
        }
    }
}
