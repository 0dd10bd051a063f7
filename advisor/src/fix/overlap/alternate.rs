//! Gives a declared buffer a twin, and lets the two take turns.

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{Access, Action, Buffer, Bytes, Location, Op, Schedule};

/// Each level of loops may be written out three times, so deeper ones stay as they are.
const DEEPEST_UNROLLED: usize = 4;

/// Whenever one of the `wanted` buffers is overwritten as a whole, its twin takes its place.
///
/// Only device buffers get a twin, and only those that one thread uses and no call manages.
pub(super) fn alternate(schedule: &Schedule, wanted: &BTreeSet<String>) -> Schedule {
    let mut users: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    let mut managed = BTreeSet::new();
    for (thread, ops) in schedule.thread_ops().enumerate() {
        let mut open: Vec<&Op> = ops.iter().collect();
        while let Some(op) = open.pop() {
            open.extend(op.body());
            for access in op.reads().iter().chain(op.writes()) {
                users.entry(&access.buffer).or_default().insert(thread);
            }
            if let Some(call) = op.buffer_call() {
                managed.insert(call.buffer.as_str());
            }
        }
    }
    let can_alternate = |buffer: &&Buffer| {
        wanted.contains(&buffer.name)
            && buffer.location == Location::Device
            && !managed.contains(&*buffer.name)
            && users.get(&*buffer.name).is_some_and(|threads| threads.len() == 1)
    };
    let mut changed = schedule.clone();
    let mut turns = Turns::default();
    let mut names: BTreeSet<String> =
        schedule.buffers.iter().map(|buffer| buffer.name.clone()).collect();
    for buffer in schedule.buffers.iter().filter(can_alternate) {
        let mut twin = format!("{} 2", buffer.name);
        while !names.insert(twin.clone()) {
            twin.push('\'');
        }
        changed.buffers.push(Buffer::new(&twin, buffer.bytes));
        turns.twins.insert(buffer.name.clone(), (twin, buffer.bytes));
    }
    changed.thread_ops_mut().for_each(|ops| *ops = turns.list(ops, 0));
    changed
}

#[derive(Default)]
struct Turns {
    /// By buffer, its twin and its size.
    twins: BTreeMap<String, (String, Bytes)>,
    /// The buffers whose data is in their twin.
    swapped: BTreeSet<String>,
}

impl Turns {
    fn list(&mut self, ops: &[Op], depth: usize) -> Vec<Op> {
        ops.iter().flat_map(|op| self.op(op, depth)).collect()
    }

    fn op(&mut self, op: &Op, depth: usize) -> Vec<Op> {
        if let Action::Repeat { count, ref ops } = op.action
            && depth < DEEPEST_UNROLLED
        {
            let repeat = |count, ops| Op::repeat(count, ops).with_origin(op.origin.clone());
            let at_start = self.swapped.clone();
            let mut turns = self.list(ops, depth + 1);
            if self.swapped == at_start {
                return vec![repeat(count, turns)];
            }
            turns.extend(self.list(ops, depth + 1));
            let odd_turn = (count % 2 == 1).then(|| repeat(1, self.list(ops, depth + 1)));
            return [repeat(count / 2, turns)].into_iter().chain(odd_turn).collect();
        }
        for written in op.writes() {
            let is_read = op.reads().iter().any(|read| read.buffer == written.buffer);
            if self.is_whole_with_twin(written) && !is_read && !self.swapped.remove(&written.buffer)
            {
                self.swapped.insert(written.buffer.clone());
            }
        }
        let mut renamed = Schedule::new([op.clone()]);
        renamed.edit(|_, op| {
            if let Some(work) = op.work_mut() {
                work.edit_accesses(|access| self.rename(access));
            }
        });
        renamed.ops
    }

    fn is_whole_with_twin(&self, access: &Access) -> bool {
        let is_whole = |(_, size): &(String, Bytes)| {
            access.range.as_ref().is_none_or(|range| *range == (Bytes::ZERO..*size))
        };
        self.twins.get(&access.buffer).is_some_and(is_whole)
    }

    fn rename(&self, access: &mut Access) {
        if self.swapped.contains(&access.buffer) {
            access.buffer.clone_from(&self.twins[&access.buffer].0);
        }
    }
}
