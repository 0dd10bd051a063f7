//! Merges small copies that follow each other.

use std::collections::BTreeMap;

use lanecast_model::{Bytes, Op, Schedule, StreamId, Time, Transfer};

use super::with_lists_edited;

/// Merges the copies under `small` within each run of copies, stream by stream.
pub(crate) fn merge_copies(schedule: &Schedule, small: Bytes) -> Schedule {
    with_lists_edited(schedule, |ops| {
        let runs = ops.chunk_by(|a, b| is_mergeable(a, small) && is_mergeable(b, small));
        runs.flat_map(|run| {
            merged(run).filter(|_| is_mergeable(&run[0], small)).unwrap_or_else(|| run.to_vec())
        })
        .collect()
    })
}

fn is_mergeable(op: &Op, small: Bytes) -> bool {
    match op {
        Op::Copy(copy) => copy.bytes < small,
        Op::Host(_) => true,
        Op::Repeat { ops, .. } => ops.iter().all(|op| is_mergeable(op, small)),
        _ => false,
    }
}

/// The host's work and then one copy for each stream, if each stream's copies are of one kind.
fn merged(run: &[Op]) -> Option<Vec<Op>> {
    let (mut host, mut copies) = (Time::ZERO, BTreeMap::new());
    let count = gather(run, 1, &mut host, &mut copies)?;
    let host = (host > Time::ZERO).then_some(Op::Host(host));
    (count > copies.len() as u64)
        .then(|| host.into_iter().chain(copies.into_values().map(Op::Copy)).collect())
}

/// Adds up `turns` turns of `ops`, and gives the number of copies.
fn gather(
    ops: &[Op],
    turns: u64,
    host: &mut Time,
    copies: &mut BTreeMap<StreamId, Transfer>,
) -> Option<u64> {
    let mut count = 0;
    for op in ops {
        match op {
            Op::Host(time) => *host += *time * turns,
            Op::Repeat { count: inner, ops, .. } => {
                count += gather(ops, turns.saturating_mul(*inner), host, copies)?
            }
            Op::Copy(copy) => {
                let all = copies.entry(copy.stream).or_insert_with(|| {
                    let mut first = copy.clone();
                    first.bytes = Bytes::ZERO;
                    first
                });
                if (all.direction, all.memory, all.to_device)
                    != (copy.direction, copy.memory, copy.to_device)
                {
                    return None;
                }
                all.bytes = all.bytes + copy.bytes * turns;
                count += turns;
            }
            _ => return None,
        }
    }
    Some(count)
}
