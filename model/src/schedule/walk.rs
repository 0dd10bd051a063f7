//! Goes through the operations of a schedule.

use std::{collections::HashSet, sync::Arc};

use super::{
    Schedule,
    device_op::{DeviceOp, Purpose},
    op::Op,
    origin::Origin,
    site::Site,
};
use crate::{Action, Bytes, Kernel};

impl Schedule {
    /// The calls of each host thread, the main one first.
    pub fn thread_ops(&self) -> impl Iterator<Item = &Vec<Op>> {
        [&self.ops].into_iter().chain(self.threads.iter().map(|thread| &thread.ops))
    }

    pub fn thread_ops_mut(&mut self) -> impl Iterator<Item = &mut Vec<Op>> {
        [&mut self.ops].into_iter().chain(self.threads.iter_mut().map(|thread| &mut thread.ops))
    }

    /// Every operation once, as written: a repeat or graph, and then what is inside it.
    pub fn walk(&self) -> impl Iterator<Item = (Site, &Op)> {
        (0..).map(Site).zip(self.written_ops())
    }

    /// The same without their sites.
    pub fn written_ops(&self) -> impl Iterator<Item = &Op> {
        let mut open: Vec<_> = self.thread_ops().map(|ops| ops.iter()).collect();
        open.reverse();
        std::iter::from_fn(move || {
            loop {
                let Some(op) = open.last_mut()?.next() else {
                    open.pop();
                    continue;
                };
                open.push(op.body().iter());
                return Some(op);
            }
        })
    }

    /// Lets `edit` change each operation, in the order of [`Schedule::walk`].
    pub fn edit(&mut self, mut edit: impl FnMut(Site, &mut Op)) {
        fn visit(ops: &mut [Op], next: &mut u32, edit: &mut impl FnMut(Site, &mut Op)) {
            for op in ops {
                edit(Site(*next), op);
                *next += 1;
                visit(op.body_mut(), next, edit);
            }
        }
        let mut next = 0;
        self.thread_ops_mut().for_each(|ops| visit(ops, &mut next, &mut edit));
    }

    /// Calls `visit` with each operation, and the number of times that it runs.
    pub(crate) fn each_op(&self, mut visit: impl FnMut(&Op, f64)) {
        fn within(ops: &[Op], turns: f64, visit: &mut impl FnMut(&Op, f64)) {
            for op in ops {
                within(op.body(), turns * op.turns() as f64, visit);
                visit(op, turns);
            }
        }
        self.thread_ops().for_each(|ops| within(ops, 1.0, &mut visit));
    }

    /// The same for each kernel.
    pub fn each_kernel(&self, mut visit: impl FnMut(&Kernel, f64)) {
        self.each_op(|op, turns| {
            if let Some(DeviceOp::Kernel(kernel)) = op.work() {
                visit(kernel, turns);
            }
        });
    }

    /// Has each operation remember its site through whatever changes follow.
    pub fn mark_sites(&mut self) {
        self.edit(|site, op| op.former_site = Some(site));
    }

    /// Multiplies the times of the operations that are `chosen`.
    pub fn scale_times(&mut self, factor: f64, chosen: impl Fn(&Op) -> bool) {
        self.edit(|_, op| {
            if chosen(op) {
                op.scale_time(factor);
            }
        });
    }

    /// The path of an operation in the file, such as `ops[0].ops[2]`.
    pub fn path(&self, site: Site) -> String {
        fn find(ops: &[Op], to_skip: &mut u32) -> Option<String> {
            ops.iter().enumerate().find_map(|(index, op)| {
                let Some(rest) = to_skip.checked_sub(1) else {
                    return Some(format!("ops[{index}]"));
                };
                *to_skip = rest;
                find(op.body(), to_skip).map(|inner| format!("ops[{index}].{inner}"))
            })
        }
        let mut to_skip = site.0;
        let found = self.thread_ops().enumerate().find_map(|(thread, ops)| {
            let path = find(ops, &mut to_skip)?;
            Some(if thread == 0 { path } else { format!("threads[{}].{path}", thread - 1) })
        });
        found.unwrap_or_default()
    }

    /// The number of calls in a run, counting every repetition and the nodes of graphs.
    pub fn calls(&self) -> u64 {
        self.thread_ops().map(|ops| calls_of(ops)).fold(0, u64::saturating_add)
    }

    /// The copies, kernels, memsets and callbacks of a run, counting every repetition.
    pub(crate) fn operations(&self) -> u64 {
        let is_known = |work: &DeviceOp| u64::from(work.purpose() != Purpose::Unknown);
        self.thread_ops().map(|ops| total_of(ops, &is_known)).fold(0, u64::saturating_add)
    }

    /// The host memory that a run moves, counting every repetition.
    pub(crate) fn host_bytes(&self) -> Bytes {
        self.thread_ops().map(|ops| Bytes::new(total_of(ops, &|op| op.host_bytes().get()))).sum()
    }

    /// Makes operations with equal origins share one.
    pub fn intern_origins(&mut self) {
        let mut known: HashSet<Arc<Origin>> = HashSet::new();
        self.edit(|_, op| {
            let Some(origin) = &mut op.origin else { return };
            match known.get(origin) {
                Some(shared) => *origin = shared.clone(),
                None => drop(known.insert(origin.clone())),
            }
        });
    }
}

/// The operations, by the index of their [`Site`].
pub fn ops_by_site(schedule: &Schedule) -> Vec<&Op> {
    schedule.written_ops().collect()
}

/// Counting every repetition and the nodes of graphs.
pub fn calls_of(ops: &[Op]) -> u64 {
    let of_one = |op: &Op| {
        if let Action::Repeat { count, ops } = &op.action {
            // A turn of an empty loop is work too.
            return count.saturating_mul(calls_of(ops).max(1));
        }
        calls_of(op.body()).saturating_add(1)
    };
    ops.iter().map(of_one).fold(0, u64::saturating_add)
}

/// The sum of `amount` over all the work of `ops`, counting every repetition.
pub fn total_of(ops: &[Op], amount: &impl Fn(&DeviceOp) -> u64) -> u64 {
    let of_one = |op: &Op| match op.work() {
        Some(op) => amount(op),
        None => op.turns().saturating_mul(total_of(op.body(), amount)),
    };
    ops.iter().map(of_one).fold(0, u64::saturating_add)
}
