//! Turns runs of launches into graphs.

use std::collections::{BTreeSet, HashMap};

use lanecast_model::{Op, Schedule, StreamId, SyncTarget, Time};

/// A longer loop launches a graph of about this many nodes again and again.
const NODES: u64 = 1000;

/// Captures every run of launches. Host work of up to `longest_gap` between them goes.
pub(crate) fn capture(schedule: &Schedule, longest_gap: Time) -> Schedule {
    let mut capturer = Capturer { schedule, longest_gap, event_uses: HashMap::new() };
    schedule.thread_ops().for_each(|ops| count_events(ops, &mut capturer.event_uses));
    let mut changed = schedule.clone();
    changed.thread_ops_mut().for_each(|ops| *ops = capturer.list(ops));
    changed
}

struct Capturer<'s> {
    schedule: &'s Schedule,
    longest_gap: Time,
    event_uses: HashMap<&'s str, usize>,
}

impl Capturer<'_> {
    fn list(&self, ops: &[Op]) -> Vec<Op> {
        let fits = |op: &Op| self.is_capturable(op) && launches(std::slice::from_ref(op)) <= NODES;
        let runs = ops.chunk_by(|a, b| fits(a) && fits(b));
        runs.flat_map(|run| if fits(&run[0]) { self.run(run) } else { self.alone(&run[0]) })
            .collect()
    }

    /// An operation that cannot be part of a larger graph.
    fn alone(&self, op: &Op) -> Vec<Op> {
        let Op::Repeat { count, ops, .. } = op else { return vec![op.clone()] };
        let turns = NODES / launches(ops).max(1);
        if turns < 2 || !self.is_capturable(op) || !self.is_whole(ops) {
            return vec![Op::repeat(*count, self.list(ops))];
        }
        let several = |turns| self.run(&[Op::repeat(turns, ops.clone())]);
        let rest = Some(count % turns).filter(|&rest| rest > 0).map(several);
        [Op::repeat(count / turns, several(turns))]
            .into_iter()
            .chain(rest.into_iter().flatten())
            .collect()
    }

    /// Operations that could each be captured. They are cut where one graph cannot hold them.
    fn run(&self, run: &[Op]) -> Vec<Op> {
        let is_host = |op: &&Op| matches!(op, Op::Host(_));
        let before = run.iter().take_while(is_host).count();
        let after = run[before..].iter().rev().take_while(is_host).count();
        let inner = &run[before..run.len() - after];
        let captured = match inner {
            _ if launches(inner) < 2 => inner.to_vec(),
            _ if self.is_whole(inner) => self.graph(inner),
            [Op::Repeat { count, ops, .. }] => vec![Op::repeat(*count, self.list(ops))],
            _ => {
                let mut stream = None;
                let mut continues = |op: &Op| match op.stream() {
                    Some(own) if lanecast_model::internal::DeviceOp::of(op).is_some() => {
                        stream.replace(own) == Some(own)
                    }
                    _ => matches!(op, Op::Host(_)),
                };
                continues(&inner[0]);
                let parts: Vec<&[Op]> = inner
                    .chunk_by(|a, b| {
                        continues(b)
                            && (lanecast_model::internal::DeviceOp::of(a).is_some() || is_host(&a))
                    })
                    .collect();
                parts.into_iter().flat_map(|part| self.run(part)).collect()
            }
        };
        [&run[..before], &captured, &run[run.len() - after..]].concat()
    }

    /// One graph, and the events that keep it in order with the other work of its streams.
    fn graph(&self, run: &[Op]) -> Vec<Op> {
        let mut streams = streams_of(run).into_iter().map(|stream| stream.0);
        let main = streams.next().expect("a run has launches");
        let others: Vec<u32> = streams.collect();
        let pass = |from: u32, to: u32| {
            [
                Op::record(from, format!("graph edge {from}")),
                Op::wait(to, format!("graph edge {from}")),
            ]
        };
        let (join, fork) = (
            others.iter().flat_map(|&other| pass(other, main)),
            others.iter().flat_map(|&other| pass(main, other)),
        );
        join.chain([Op::graph(main, without_host(run))]).chain(fork).collect()
    }

    fn is_capturable(&self, op: &Op) -> bool {
        match op {
            Op::Copy(copy) => !copy.blocking && !copy.is_pageable(),
            Op::Kernel(_) | Op::Memset(_) | Op::Record { .. } | Op::Wait { .. } => true,
            Op::Host(time) => *time <= self.longest_gap,
            Op::Repeat { ops, .. } => ops.iter().all(|op| self.is_capturable(op)),
            _ => false,
        }
    }

    /// Whether one graph can hold `run`: no event leads out of it, it stays on one GPU, and it does
    /// not rest on the default stream's implicit ordering.
    fn is_whole(&self, run: &[Op]) -> bool {
        let mut uses = HashMap::new();
        count_events(run, &mut uses);
        let streams: Vec<_> =
            streams_of(run).into_iter().map(|id| self.schedule.stream(id)).collect();
        let implicit = streams.first().is_some_and(|first| first.id == StreamId::DEFAULT)
            && streams[1..].iter().any(|stream| !stream.non_blocking);
        let one_gpu = streams.iter().all(|stream| stream.device == streams[0].device);
        one_gpu
            && !implicit
            && uses.iter().all(|(event, count)| self.event_uses.get(event) == Some(count))
    }
}

fn count_events<'s>(ops: &'s [Op], uses: &mut HashMap<&'s str, usize>) {
    for op in ops {
        match op {
            Op::Record { event, .. }
            | Op::Wait { event, .. }
            | Op::Sync(SyncTarget::Event(event)) => {
                *uses.entry(event).or_default() += 1;
            }
            _ => count_events(op.body(), uses),
        }
    }
}

fn streams_of(ops: &[Op]) -> BTreeSet<StreamId> {
    ops.iter().flat_map(|op| op.stream().into_iter().chain(streams_of(op.body()))).collect()
}

fn launches(ops: &[Op]) -> u64 {
    let of_one = |op: &Op| match op {
        Op::Repeat { count, ops, .. } => count.saturating_mul(launches(ops)),
        _ => lanecast_model::internal::DeviceOp::of(op).is_some().into(),
    };
    ops.iter().map(of_one).fold(0, u64::saturating_add)
}

fn without_host(ops: &[Op]) -> Vec<Op> {
    let kept = |op: &Op| match op {
        Op::Host(_) => None,
        Op::Repeat { count, ops, .. } => Some(Op::repeat(*count, without_host(ops))),
        _ => Some(op.clone()),
    };
    ops.iter().filter_map(kept).collect()
}
