//! Turns runs of launches into graphs.

mod capturable;
mod dispatch;
mod events;

use std::collections::BTreeSet;

use lanecast_model::{Action, DeviceOp, Op, Schedule, StreamId, Time, total_of};

pub(crate) use self::capturable::Capturable;
use self::{dispatch::Dispatch, events::Events};
use super::loader::is_loading_data;

/// A longer loop launches a graph of about this many nodes again and again.
const NODES: u64 = 1000;
/// Shorter work of the host's own moves ahead of the graph. Longer work lies between two graphs.
const LONGEST_MOVED: Time = Time::from_nanos(50_000);

/// Captures every run of launches that the user can. The host's time to dispatch them goes.
pub(super) fn capture(schedule: &Schedule) -> Schedule {
    let (dispatch, capturable) = (Dispatch::of(schedule), Capturable::of(schedule));
    let mut capturer = Capturer { schedule, dispatch, events: Events::default() };
    let mut events = Events::default();
    for ops in schedule.thread_ops() {
        events.add(ops, &capturable.covers(ops), &|op| capturer.is_capturable(op));
    }
    capturer.events = events;

    schedule.with_calls(|ops| {
        let (mut captured, mut rest) = (Vec::new(), ops);
        for covered in capturable.covers(ops).chunk_by(bool::eq) {
            let part;
            (part, rest) = rest.split_at(covered.len());
            if covered[0] {
                capturer.list(part, &mut captured);
            } else {
                captured.extend_from_slice(part);
            }
        }
        captured.shrink_to_fit();
        captured
    })
}

struct Capturer<'s> {
    schedule: &'s Schedule,
    dispatch: Dispatch,
    events: Events<'s>,
}

impl Capturer<'_> {
    fn list(&self, ops: &[Op], captured: &mut Vec<Op>) {
        let fits = |op: &Op| self.is_capturable(op) && launches(std::slice::from_ref(op)) <= NODES;
        for run in ops.chunk_by(|a, b| fits(a) && fits(b)) {
            if fits(&run[0]) { self.run(run, captured) } else { self.alone(&run[0], captured) }
        }
    }

    /// An operation that cannot be part of a larger graph.
    fn alone(&self, op: &Op, captured: &mut Vec<Op>) {
        let Action::Repeat { count, ref ops } = op.action else { return captured.push(op.clone()) };
        let turns = NODES / launches(ops).max(1);
        if turns < 2 || !self.is_capturable(op) || !self.is_whole(ops) {
            return captured.push(self.turn_by_turn(op));
        }
        let several =
            |turns, captured: &mut _| self.run(&[repeat_like(op, turns, ops.to_vec())], captured);
        let mut body = Vec::new();
        several(turns, &mut body);
        captured.push(repeat_like(op, count / turns, body));
        if count % turns > 0 {
            several(count % turns, captured);
        }
    }

    fn turn_by_turn(&self, repeat: &Op) -> Op {
        let mut body = Vec::new();
        self.list(repeat.body(), &mut body);
        repeat_like(repeat, repeat.turns(), body)
    }

    /// Operations that could each be captured. They are cut where one graph cannot hold them.
    fn run(&self, run: &[Op], captured: &mut Vec<Op>) {
        let before = run.iter().take_while(|op| is_host_work(op)).count();
        let after = run[before..].iter().rev().take_while(|op| is_host_work(op)).count();
        let inner = &run[before..run.len() - after];
        captured.extend_from_slice(&run[..before]);
        match inner {
            _ if launches(inner) < 2 => captured.extend_from_slice(inner),
            _ if self.is_whole(inner) => {
                captured.extend(self.own_work(inner).into_iter().chain(graph(inner)))
            }
            [repeat] => captured.push(self.turn_by_turn(repeat)),
            _ => by_stream(inner).for_each(|part| self.run(part, captured)),
        }
        captured.extend_from_slice(&run[run.len() - after..]);
    }

    fn own_work(&self, run: &[Op]) -> Vec<Op> {
        only(run, &|op| is_host_work(op) && !self.dispatch.includes(op))
    }

    fn is_capturable(&self, op: &Op) -> bool {
        if let Some(time) = op.host_time() {
            return self.dispatch.includes(op) || (time <= LONGEST_MOVED && !is_loading_data(op));
        }
        op.capture_refusal().is_none() && op.body().iter().all(|op| self.is_capturable(op))
    }

    /// Whether one graph can hold `run`: no event leads out of it, it stays on one GPU, and it does
    /// not rest on the default stream's implicit ordering.
    fn is_whole(&self, run: &[Op]) -> bool {
        let streams: Vec<_> =
            streams_of(run).into_iter().map(|id| self.schedule.stream(id)).collect();
        let implicit = streams.first().is_some_and(|first| first.id == StreamId::DEFAULT)
            && streams[1..].iter().any(|stream| !stream.non_blocking);
        let one_gpu = streams.iter().all(|stream| stream.device == streams[0].device);
        one_gpu && !implicit && self.events.stay_within(run)
    }
}

/// One graph, and the events that keep it in order with the other work of its streams.
fn graph(run: &[Op]) -> Vec<Op> {
    let mut streams = streams_of(run).into_iter().map(|stream| stream.0);
    let main = streams.next().expect("a run has launches");
    let others: Vec<u32> = streams.collect();
    let pass = |from: u32, to: u32| {
        let event = format!("graph edge {from}");
        [Op::record(from, &event), Op::wait(to, event)]
    };
    let join = others.iter().flat_map(|&other| pass(other, main));
    let fork = others.iter().flat_map(|&other| pass(main, other));
    let all = join.chain([Op::graph(main, only(run, &|op| !is_host_work(op)))]).chain(fork);
    all.map(|op| op.with_origin(run[0].origin.clone())).collect()
}

/// Cuts `run` into stretches of one stream's work and the host's. Anything else stands alone.
fn by_stream(run: &[Op]) -> impl Iterator<Item = &[Op]> {
    let mut stream = run[0].work().map(DeviceOp::stream);
    run.chunk_by(move |before, op| {
        let continues = match op.work() {
            Some(work) => stream.replace(work.stream()) == Some(work.stream()),
            None => is_host_work(op),
        };
        continues && (before.work().is_some() || is_host_work(before))
    })
}

fn is_host_work(op: &Op) -> bool {
    op.host_time().is_some()
}

fn repeat_like(original: &Op, count: u64, ops: Vec<Op>) -> Op {
    Op::repeat(count, ops).with_origin(original.origin.clone())
}

fn streams_of(ops: &[Op]) -> BTreeSet<StreamId> {
    let mut streams = BTreeSet::new();
    for op in ops {
        streams.extend(op.stream());
        streams.extend(streams_of(op.body()));
    }
    streams
}

fn launches(ops: &[Op]) -> u64 {
    total_of(ops, &|_| 1)
}

/// The `wanted` operations, in their loops.
fn only(ops: &[Op], wanted: &dyn Fn(&Op) -> bool) -> Vec<Op> {
    let kept = |op: &Op| {
        let Action::Repeat { count, ref ops } = op.action else {
            return wanted(op).then(|| op.clone());
        };
        let body = only(ops, wanted);
        (!body.is_empty()).then(|| repeat_like(op, count, body))
    };
    let mut kept: Vec<Op> = ops.iter().filter_map(kept).collect();
    kept.shrink_to_fit();
    kept
}
