//! Issues the work of independent streams in another order.

use std::collections::HashMap;

use lanecast_model::{Op, Purpose, Returns, Schedule, StreamId};

use super::edit::with_lists_edited;
use crate::Order;

/// Sorts each run of asynchronous work. Each stream keeps its own order.
pub(super) fn reorder(schedule: &Schedule, order: Order) -> Schedule {
    with_lists_edited(schedule, |mut ops| {
        for run in
            ops.chunk_by_mut(|a, b| is_movable(a) && is_movable(b)).filter(|run| run.len() > 1)
        {
            let mut keyed: Vec<_> = places(run).into_iter().zip(run.iter().cloned()).collect();
            keyed.sort_by_key(|&(Place { chunk, step, stream }, _)| match order {
                Order::Breadth => (chunk, step, stream),
                Order::Depth | Order::Stages | Order::Skewed => (chunk, stream, step),
            });
            run.iter_mut().zip(keyed).for_each(|(slot, (_, op))| *slot = op);
        }
        ops
    })
}

/// Where an operation stands in its stream, whose output copies end its chunks.
#[derive(Clone, Copy)]
struct Place {
    chunk: usize,
    step: usize,
    /// In order of first appearance.
    stream: usize,
}

fn places(run: &[Op]) -> Vec<Place> {
    let mut next: HashMap<Option<StreamId>, Place> = HashMap::new();
    let place = |op: &Op| {
        let stream = next.len();
        let next = next.entry(op.stream()).or_insert(Place { chunk: 0, step: 0, stream });
        let here = *next;
        let ends_chunk = op.work().is_some_and(|work| work.purpose() == Purpose::Output);
        if ends_chunk {
            next.chunk += 1;
            next.step = 0;
        } else {
            next.step += 1;
        }
        here
    };
    run.iter().map(place).collect()
}

fn is_movable(op: &Op) -> bool {
    op.work()
        .is_some_and(|work| work.returns() == Returns::AtOnce && work.stream() != StreamId::DEFAULT)
}
