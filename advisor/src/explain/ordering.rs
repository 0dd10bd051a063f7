//! What CUDA guarantees to happen before what, whatever the timing. Vector clocks count the
//! operations of each stream that are known to have ended.

use std::collections::BTreeMap;

use lanecast_model::{
    Direction, Site, StreamId,
    program::{Call, Program},
};

/// By lane, how many of its operations have ended.
#[derive(Clone, Default)]
pub(super) struct Clock(BTreeMap<usize, u64>);

/// The position of an operation in its lane, counted from 1.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub(super) lane: usize,
    count: u64,
}

impl Clock {
    pub(super) fn has_seen(&self, stamp: Stamp) -> bool {
        self.0.get(&stamp.lane).is_some_and(|&seen| seen >= stamp.count)
    }

    fn learn(&mut self, other: &Self) {
        for (&lane, &count) in &other.0 {
            let seen = self.0.entry(lane).or_default();
            *seen = count.max(*seen);
        }
    }
}

/// A copy, kernel or memset as it is issued.
pub(super) struct Issued<'a> {
    pub(super) site: Site,
    pub(super) stamp: Stamp,
    /// What ends before it starts.
    pub(super) after: &'a Clock,
    /// What the host knows to have ended.
    pub(super) host: &'a Clock,
}

/// Shows `visit` each copy, kernel and memset of all threads, with what is ordered before it.
pub(super) fn follow(program: &Program, mut visit: impl FnMut(Issued)) {
    let mut order = Order {
        program,
        lanes: vec![Clock::default(); program.lanes.len()],
        events: vec![Clock::default(); program.events],
        signals: vec![Vec::new(); program.semaphores],
    };
    let mut hosts = vec![Clock::default(); program.entries.len()];
    program.interleave(|thread, at| order.call(at, &mut hosts[thread], &mut visit));
}

struct Order<'p> {
    program: &'p Program<'p>,
    lanes: Vec<Clock>,
    events: Vec<Clock>,
    /// By semaphore: what each thread knew when it signalled, the latest first.
    signals: Vec<Vec<Clock>>,
}

impl Order<'_> {
    /// Returns false if the thread is blocked.
    fn call(&mut self, at: usize, host: &mut Clock, visit: &mut impl FnMut(Issued)) -> bool {
        let instruction = &self.program.code[at];
        match instruction.call {
            Call::Copy { lane, .. } | Call::Kernel { lane, .. } | Call::Memset { lane, .. } => {
                let clock = self.enter(lane, host);
                let stamp = Stamp { lane, count: clock.0.get(&lane).map_or(1, |count| count + 1) };
                visit(Issued { site: instruction.site, stamp, after: clock, host });
                clock.0.insert(lane, stamp.count);
                let reads_back = |copy: &lanecast_model::Transfer| {
                    copy.is_pageable() && copy.direction == Direction::DeviceToHost
                };
                if matches!(instruction.call, Call::Copy { copy, .. } if copy.blocking || reads_back(copy))
                {
                    host.learn(clock);
                }
            }
            Call::Record { lane, event } => self.events[event] = self.enter(lane, host).clone(),
            Call::Wait { lane, event } => {
                let recorded = self.events[event].clone();
                self.enter(lane, host).learn(&recorded);
            }
            Call::SyncStream { lane } => host.learn(self.enter(lane, &Clock::default())),
            Call::SyncEvent { event } => host.learn(&self.events[event]),
            Call::SyncDevice { device } => {
                let lanes = self.program.lanes.iter().zip(&self.lanes);
                let awaited = lanes
                    .filter(|(lane, _)| device.is_none_or(|device| device == lane.stream.device));
                awaited.for_each(|(_, clock)| host.learn(clock));
            }
            Call::Signal { semaphore } => self.signals[semaphore].insert(0, host.clone()),
            Call::Await { semaphore } => match self.signals[semaphore].pop() {
                Some(known) => host.learn(&known),
                None => return false,
            },
            Call::BeginGraph { lane, ref branches, .. } => {
                let before = self.enter(lane, host).clone();
                branches.iter().for_each(|&branch| self.lanes[branch].learn(&before));
            }
            Call::EndGraph { lane, ref branches } => {
                branches.iter().for_each(|&branch| self.follow_lane(lane, branch))
            }
            Call::Host { .. } | Call::BeginRepeat { .. } | Call::EndRepeat { .. } | Call::Exit => {}
        }
        true
    }

    /// The clock of `lane`, behind what the host knows and what the default stream implies.
    fn enter(&mut self, lane: usize, host: &Clock) -> &mut Clock {
        let lanes = &self.program.lanes;
        let is_blocking = |index: usize| {
            lanes[index].launched_into.is_none() && !lanes[index].stream.non_blocking
        };
        let is_default = |index: usize| lanes[index].stream.id == StreamId::DEFAULT;
        for other in (0..lanes.len())
            .filter(|&other| other != lane && (is_default(lane) || is_default(other)))
        {
            if is_blocking(lane)
                && is_blocking(other)
                && lanes[lane].stream.device == lanes[other].stream.device
            {
                self.follow_lane(lane, other);
            }
        }
        self.lanes[lane].learn(host);
        &mut self.lanes[lane]
    }

    fn follow_lane(&mut self, lane: usize, leader: usize) {
        let [lane, leader] =
            self.lanes.get_disjoint_mut([lane, leader]).expect("a lane does not follow itself");
        lane.learn(leader);
    }
}
