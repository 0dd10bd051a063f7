//! Keeps memory, where a program gets it and gives it back again and again.

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{Action, BufferCall, Error, Op, Schedule, SyncTarget};

use super::{
    edit::{NOTHING, edited, is_nothing, without},
    version::Version,
};

/// A written schedule gets each buffer once, at its start. A trace is of a step, and finds its
/// memory there already.
pub(super) fn keep_buffers(schedule: &Version) -> Result<Schedule, Error> {
    let calls = calls_by_buffer(schedule);
    let is_recorded = schedule.is_traced();
    let kept: BTreeMap<&str, Calls> =
        calls.into_iter().filter(|(_, calls)| is_recorded || calls.threads.len() == 1).collect();
    if kept.is_empty() {
        return Ok(Schedule::clone(schedule));
    }
    let needed = &schedule.host_view(&BTreeSet::new())?.needed;
    let blanked = edited(schedule, |site, op| {
        if !op.is_one_off() && op.buffer_call().is_some_and(|call| kept.contains_key(&*call.buffer))
        {
            // Freeing waits for the GPU, and the host may have relied on that.
            op.action =
                if needed.contains(&site) { Action::Sync(SyncTarget::All) } else { NOTHING };
        }
    });
    let mut changed = without(blanked, is_nothing);
    if is_recorded {
        // Each call has a buffer of its own there, and the trace's peak already holds them.
        let called: BTreeSet<String> =
            calls_by_buffer(&changed).into_keys().map(String::from).collect();
        let touched = schedule.written_ops().flat_map(|op| op.reads().iter().chain(op.writes()));
        let touched: BTreeSet<&str> = touched.map(|access| &*access.buffer).collect();
        let is_used = |name: &str| {
            !kept.contains_key(name) || called.contains(name) || touched.contains(name)
        };
        changed.buffers.retain(|buffer| is_used(&buffer.name));
    } else {
        for (thread, ops) in changed.thread_ops_mut().enumerate() {
            let own = || kept.values().filter(|calls| calls.threads.contains(&thread));
            let gets = own().map(|calls| calls.first).filter(|call| !call.action.releases());
            let returns = own().map(|calls| calls.last).filter(|call| call.action.releases());
            ops.splice(..0, gets.cloned().map(Op::from));
            ops.extend(returns.cloned().map(Op::from));
        }
    }
    Ok(changed)
}

struct Calls<'s> {
    first: &'s BufferCall,
    last: &'s BufferCall,
    threads: BTreeSet<usize>,
}

fn calls_by_buffer(schedule: &Schedule) -> BTreeMap<&str, Calls<'_>> {
    let mut by_buffer = BTreeMap::new();
    for (thread, ops) in schedule.thread_ops().enumerate() {
        let mut open: Vec<&Op> = ops.iter().rev().collect();
        while let Some(op) = open.pop() {
            if op.turns() > 0 {
                open.extend(op.body().iter().rev());
            }
            if let Some(call) = op.buffer_call() {
                let new = || Calls { first: call, last: call, threads: BTreeSet::new() };
                let calls = by_buffer.entry(call.buffer.as_str()).or_insert_with(new);
                calls.last = call;
                calls.threads.insert(thread);
            }
        }
    }
    by_buffer
}
