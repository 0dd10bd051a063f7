//! Merges small copies that follow each other.

use std::{collections::BTreeMap, sync::Arc};

use lanecast_model::{
    Arrangement, Bytes, Op, Origin, Schedule, StreamId, Time, Transfer,
    internal::{DeviceOp, Effect},
};

use super::edit::with_lists_edited;

/// A copy is small while its start-up is over a tenth of its time, and never above this.
pub(crate) const SMALL: Bytes = Bytes::mib(1);

/// A strided or batched copy has been merged already.
pub(crate) fn is_small(copy: &Transfer) -> bool {
    copy.bytes < SMALL && copy.arrangement == Arrangement::Contiguous
}

/// Merges the small copies within each run of copies, stream by stream.
pub(super) fn merge_copies(schedule: &Schedule) -> Schedule {
    with_lists_edited(schedule, |ops| {
        let runs = ops.chunk_by(|a, b| is_mergeable(a) && is_mergeable(b));
        runs.flat_map(|run| merged(run).unwrap_or_else(|| run.to_vec())).collect()
    })
}

fn is_mergeable(op: &Op) -> bool {
    match Effect::of(op) {
        Effect::Issue(DeviceOp::Copy(copy)) => is_small(copy),
        Effect::Compute(_) => true,
        Effect::Repeat { ops, .. } => ops.iter().all(is_mergeable),
        Effect::Issue(_)
        | Effect::Record { .. }
        | Effect::Wait { .. }
        | Effect::Sync(_)
        | Effect::Manage(_)
        | Effect::Signal(_)
        | Effect::Await(_)
        | Effect::Graph { .. } => false,
    }
}

/// The host's work and then one copy for each stream, if each stream's copies are of one kind.
fn merged(run: &[Op]) -> Option<Vec<Op>> {
    if !is_mergeable(&run[0]) {
        return None;
    }
    let mut sum = Sum::default();
    sum.add(run, 1)?;
    if sum.count <= sum.copies.len() as u64 {
        return None;
    }
    let host =
        (sum.host_time > Time::ZERO).then(|| Op::Host(sum.host_time).with_origin(sum.host_origin));
    Some(host.into_iter().chain(sum.copies.into_values().map(Op::Copy)).collect())
}

/// What is merged keeps the first origin that it had.
#[derive(Default)]
struct Sum {
    host_time: Time,
    host_origin: Option<Arc<Origin>>,
    copies: BTreeMap<StreamId, Transfer>,
    count: u64,
}

impl Sum {
    /// Adds `turns` turns of `ops`. Gives nothing if a stream has copies of two kinds.
    fn add(&mut self, ops: &[Op], turns: u64) -> Option<()> {
        for op in ops {
            let effect = Effect::of(op);
            self.add(effect.body(), turns.saturating_mul(effect.turns()))?;
            if let Effect::Compute(time) = effect {
                self.host_time += time * turns;
                self.host_origin = self.host_origin.take().or_else(|| op.origin().cloned());
            }
            if let Effect::Issue(DeviceOp::Copy(copy)) = effect {
                self.add_copy(copy, turns)?;
            }
        }
        Some(())
    }

    fn add_copy(&mut self, copy: &Transfer, turns: u64) -> Option<()> {
        let all = self.copies.entry(copy.stream).or_insert_with(|| {
            let mut first = copy.clone();
            first.bytes = Bytes::ZERO;
            first
        });
        all.bytes = all.bytes + copy.bytes * turns;
        self.count += turns;
        let kind = |copy: &Transfer| (copy.direction, copy.memory, copy.to_device);
        (kind(all) == kind(copy)).then_some(())
    }
}
