//! What each kind of call does and costs.

use super::{Progress, Step};
use crate::{
    Bytes, HostActivity, Time,
    program::Call,
    sim::{
        Machine,
        job::{Activity, Job, Work},
    },
};

/// Data up to this size fits in the command itself, and needs no room opened for it.
const FITS_IN_COMMAND: Bytes = Bytes::new(128);

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn call(&mut self, thread: usize, at: usize) -> Progress {
        let (instruction, costs) = (&self.program.code[at], &self.profile.host);
        let state = &mut self.hosts.threads[thread];
        state.site = Some(instruction.site);
        let in_graph = state.in_graph;
        let device_of = |lane: usize| self.program.lanes[lane].stream.device;
        let paying = |cost, lane| {
            if in_graph { Progress::Ready } else { Progress::Calling(cost, device_of(lane)) }
        };
        let synchronised = Step::Wake { counts: true };
        let progress = match instruction.call {
            Call::Copy { copy, .. } => return self.call_with_work(thread, at, copy.is_pageable()),
            Call::Kernel { .. } | Call::Memset { .. } => {
                return self.call_with_work(thread, at, false);
            }
            Call::Host { time } => return Progress::Busy(time, HostActivity::Work),
            Call::Record { lane, event } => {
                let after_work = self.streams.record(lane, event, &self.tasks);
                paying(if after_work { costs.record_after_work } else { costs.record }, lane)
            }
            Call::Wait { lane, event } => {
                self.streams.wait(lane, event, &self.tasks);
                paying(costs.wait, lane)
            }
            Call::SyncStream { lane } => {
                let frontier = self.streams.of_stream(lane, &self.tasks).clone();
                self.block_on(thread, &frontier, synchronised)
            }
            Call::SyncEvent { event } => {
                self.block_on(thread, &self.streams.of_event(event).clone(), synchronised)
            }
            Call::SyncDevice { device } => {
                let frontier = self.streams.of_device(device, &self.tasks);
                self.block_on(thread, &frontier, synchronised)
            }
            Call::Signal { semaphore } => self.signal(thread, semaphore),
            Call::Await { semaphore } => self.take_signal(thread, at, semaphore),
            // The launch is paid for first, so that no other call comes between its nodes.
            Call::BeginGraph { lane, .. } if !in_graph => {
                let Job::Graph(cost) = self.jobs[at] else {
                    unreachable!("a graph is laid out as one")
                };
                (state.in_graph, state.step) = (true, Step::Retry { at });
                paying(cost, lane)
            }
            Call::BeginGraph { lane, ref branches, ref events, .. } => {
                self.streams.fork(lane, branches, events, &self.tasks);
                Progress::Ready
            }
            Call::EndGraph { lane, ref branches } => {
                state.in_graph = false;
                self.streams.join(lane, branches, &self.tasks);
                Progress::Ready
            }
            Call::BeginRepeat { .. } | Call::EndRepeat { .. } | Call::Exit => {
                unreachable!("the cursor follows these")
            }
        };
        self.hosts.threads[thread].last_lane = None;
        progress
    }

    #[inline(always)]
    fn call_with_work(&mut self, thread: usize, at: usize, pageable: bool) -> Progress {
        let work = self.work_at(at);
        let always_inline = pageable || work.bytes <= self.profile.copy.inline_always;
        let path = work.inline.filter(|_| always_inline).unwrap_or(work.path);
        if !self.has_room(path.queue, thread) {
            self.hosts.threads[thread].awaited = 1;
            return self.then(thread, Step::Retry { at }, Progress::Blocked);
        }
        self.outcome.operations += 1;
        if work.in_graph {
            return self.submit(thread, at, path);
        }
        let cost = work.cost + self.engine_change(thread, work);
        let (next, extra) = match work.inline {
            Some(_) if pageable => (Step::Submit { at, path }, self.embedding(work.bytes)),
            Some(_) => (Step::Choose { at }, Time::ZERO),
            None if pageable => (Step::Stage { at }, self.profile.staging.setup),
            None => (Step::Submit { at, path }, Time::ZERO),
        };
        self.then(thread, next, Progress::Calling(cost + extra, work.device))
    }

    /// The host can embed pinned data in the commands only if no earlier work might still change it.
    pub(super) fn choose_path(&mut self, thread: usize, at: usize) -> Progress {
        let work = self.work_at(at);
        let is_idle = self.streams.busy_with(work.lane as usize, &self.tasks).is_none();
        match work.inline {
            Some(path) if is_idle => {
                let embedding = Progress::Busy(self.embedding(work.bytes), HostActivity::Call);
                self.then(thread, Step::Submit { at, path }, embedding)
            }
            Some(path) if work.bytes <= self.profile.copy.inline_always => {
                self.submit(thread, at, path)
            }
            _ => self.submit(thread, at, work.path),
        }
    }

    /// What it costs the host to write data into the command stream.
    fn embedding(&self, bytes: Bytes) -> Time {
        let copy = &self.profile.copy;
        if bytes > FITS_IN_COMMAND {
            copy.inline_setup + bytes / copy.inline_write
        } else {
            Time::ZERO
        }
    }

    /// What it costs to order `work` behind unfinished work of its stream on another engine.
    fn engine_change(&mut self, thread: usize, work: &Work) -> Time {
        let busy_with = self.streams.busy_with(work.lane as usize, &self.tasks);
        let back_to_back =
            self.hosts.threads[thread].last_lane.replace(work.lane) == Some(work.lane);
        let Some(before) = busy_with.filter(|&before| before != work.activity) else {
            return Time::ZERO;
        };
        let costs = &self.profile.host;
        let change = if back_to_back { costs.engine_change } else { Time::ZERO };
        match (before, work.activity) {
            (Activity::Compute, Activity::Input) | (Activity::Output, Activity::Compute) => {
                change + costs.engine_return
            }
            _ => change,
        }
    }

    fn signal(&mut self, thread: usize, semaphore: usize) -> Progress {
        let semaphore = &mut self.hosts.semaphores[semaphore];
        semaphore.count += 1;
        if let Some(waiting) = semaphore.waiting.pop_front() {
            self.wake_by_thread(waiting, thread);
        }
        Progress::Ready
    }

    fn take_signal(&mut self, thread: usize, at: usize, semaphore: usize) -> Progress {
        let semaphore = &mut self.hosts.semaphores[semaphore];
        if semaphore.count > 0 {
            semaphore.count -= 1;
            return Progress::Ready;
        }
        semaphore.waiting.push_back(thread);
        self.then(thread, Step::Retry { at }, Progress::Blocked)
    }
}
