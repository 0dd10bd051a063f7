//! Ways through the operations of a schedule.

use std::borrow::Cow;

use super::{Direction, Op, Schedule};
use crate::Bytes;

/// The place of an operation in a schedule: its position in [`Schedule::walk`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(pub(crate) u32);

impl Site {
    /// The position in [`Schedule::walk`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Schedule {
    /// The calls of each host thread, the main one first.
    pub fn thread_ops(&self) -> impl Iterator<Item = &Vec<Op>> {
        [&self.ops].into_iter().chain(self.threads.iter().map(|thread| &thread.ops))
    }

    /// The calls of each host thread, to be changed.
    pub fn thread_ops_mut(&mut self) -> impl Iterator<Item = &mut Vec<Op>> {
        [&mut self.ops].into_iter().chain(self.threads.iter_mut().map(|thread| &mut thread.ops))
    }

    /// Every operation once, as written: a repeat or graph, and then what is inside it.
    pub fn walk(&self) -> impl Iterator<Item = (Site, &Op)> {
        let mut open: Vec<_> = self.thread_ops().map(|ops| ops.iter()).collect();
        open.reverse();
        let ops = std::iter::from_fn(move || {
            loop {
                let Some(op) = open.last_mut()?.next() else {
                    open.pop();
                    continue;
                };
                open.push(op.body().iter());
                return Some(op);
            }
        });
        (0..).map(Site).zip(ops)
    }

    /// Lets `edit` change each operation, in the order of [`Schedule::walk`].
    pub fn edit(&mut self, mut edit: impl FnMut(Site, &mut Op)) {
        fn visit(ops: &mut [Op], next: &mut u32, edit: &mut impl FnMut(Site, &mut Op)) {
            for op in ops {
                edit(Site(*next), op);
                *next += 1;
                if let Some(body) = op.body_mut() {
                    visit(body, next, edit);
                }
            }
        }
        let mut next = 0;
        self.thread_ops_mut().for_each(|ops| visit(ops, &mut next, &mut edit));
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
        self.thread_ops().map(|ops| calls(ops)).fold(0, u64::saturating_add)
    }

    /// The host memory that a run moves, counting every repetition.
    pub(crate) fn host_bytes(&self) -> Bytes {
        self.thread_ops().map(|ops| host_bytes(ops)).sum()
    }
}

/// The same program with its longest loops cut, so that it makes about `budget` calls at most.
///
/// Every operation keeps its [`Site`]. Threads that signal each other would fall out of step, so
/// their loops stay whole.
pub fn shortened(schedule: &Schedule, budget: u64) -> Cow<'_, Schedule> {
    let mut short = Cow::Borrowed(schedule);
    let has = |wanted: fn(&Op) -> bool| schedule.walk().any(|(_, op)| wanted(op));
    if !has(|op| matches!(op, Op::Repeat { .. })) || has(|op| matches!(op, Op::Await(_))) {
        return short;
    }
    let mut cap = budget;
    while short.calls() > budget && cap > 2 {
        cap = (cap / 2).max(2);
        short.to_mut().edit(|_, op| {
            if let Op::Repeat { count, .. } = op {
                *count = cap.min(*count);
            }
        });
    }
    short
}

fn host_bytes(ops: &[Op]) -> Bytes {
    let of_one = |op: &Op| match op {
        Op::Copy(copy) if copy.direction != Direction::DeviceToDevice => copy.bytes,
        Op::Kernel(kernel) => kernel.host_read + kernel.host_write,
        Op::Repeat { count, ops } => host_bytes(ops) * *count,
        _ => host_bytes(op.body()),
    };
    ops.iter().map(of_one).sum()
}

fn calls(ops: &[Op]) -> u64 {
    let of_one = |op: &Op| match op {
        // A turn of an empty loop is work too.
        Op::Repeat { count, ops } => count.saturating_mul(calls(ops).max(1)),
        _ => calls(op.body()).saturating_add(1),
    };
    ops.iter().map(of_one).fold(0, u64::saturating_add)
}
