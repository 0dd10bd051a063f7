//! Finds the host's time in a data loader, and models the workers that a loader waits for.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use lanecast_model::{
    Action, Direction, Error, Op, Profile, Role, Schedule, Site, Thread, Time, ops_by_site,
    simulate_abridged,
};

use super::edit::{NOTHING, edited, is_nothing, without};

/// Taking a batch that is ready is quicker than this.
const STARVED: Time = Time::from_nanos(5_000_000);

/// The main process still takes each batch from the workers, and maps its tensors. For two tensors on an
/// H100's host that took this long, and each further one 0.5 ms more.
const HANDOVER: Time = Time::from_nanos(2_000_000);
/// A loader that pins its batches does most of that on a thread of its own.
const PINNED_HANDOVER: Time = Time::from_nanos(400_000);

/// Whether `op` is host work in a loader.
pub(crate) fn is_loading_data(op: &Op) -> bool {
    op.host_time().is_some() && matches!(op.role(), Some(Role::Loader | Role::LoaderWithWorkers))
}

/// Whether `op` is a wait for a loader's worker processes.
pub(crate) fn waits_for_workers(op: &Op) -> bool {
    op.role() == Some(Role::LoaderWithWorkers) && op.host_time() >= Some(STARVED)
}

/// The program with workers that always have the next batch ready.
pub(super) fn with_ready_batches(schedule: &Schedule) -> Schedule {
    let mut copies = schedule.written_ops().filter(|op| !op.is_one_off()).filter_map(Op::copy);
    let is_pageable =
        copies.any(|copy| copy.direction == Direction::HostToDevice && copy.is_pageable());
    let handover = if is_pageable { HANDOVER } else { PINNED_HANDOVER };
    // It is paid once for the work that each batch feeds.
    let mut needs_batch = true;
    let ready = edited(schedule, |_, op| {
        needs_batch |= op.work().is_some();
        let Some(time) = op.host_time().filter(|_| is_loading_data(op)) else { return };
        op.action = match mem::take(&mut needs_batch) {
            true if op.role() == Some(Role::Loader) => Action::Compute(handover),
            true => Action::Compute(handover.min(time)),
            false => NOTHING,
        };
    });
    without(ready, is_nothing)
}

/// The same run, with the workers as a thread that delivers each batch when it came in the trace.
///
/// Workers that the program waits for are busy all the time. So whatever it saves between two
/// batches, it waits longer for the second.
pub(crate) fn with_workers(
    schedule: &Schedule,
    profile: &Profile,
) -> Result<Option<Schedule>, Error> {
    let ops = ops_by_site(schedule);
    let waits = schedule.walk().filter(|(_, op)| waits_for_workers(op));
    let waits: BTreeSet<Site> = waits.map(|(site, _)| site).collect();
    let has_loops = ops.iter().any(|op| matches!(op.action, Action::Repeat { .. }));
    if waits.is_empty() || has_loops {
        return Ok(None);
    }
    let mut deliveries: BTreeMap<Site, (usize, Time)> = BTreeMap::new();
    for span in simulate_abridged(schedule, profile)?.host {
        if let Some(site) = span.site.filter(|site| waits.contains(site)) {
            deliveries.insert(site, (span.thread, span.end));
        }
    }
    let signal = |thread: usize| format!("batch for thread {thread}");
    let mut workers: BTreeMap<usize, (Time, Vec<Op>)> = BTreeMap::new();
    for (site, &(thread, at)) in &deliveries {
        let (reached, work) = workers.entry(thread).or_default();
        let making = Op::host(at - mem::replace(reached, at));
        work.extend([
            making.with_origin(ops[site.index()].origin.clone()),
            Op::from(Action::Signal(signal(thread))),
        ]);
    }
    let mut waiting = edited(schedule, |site, op| {
        if let Some(&(thread, _)) = deliveries.get(&site) {
            op.action = Action::Await(signal(thread));
        }
    });
    for (thread, (_, ops)) in workers {
        let rank = schedule.rank_of_thread(thread).map(|rank| rank.rank);
        waiting.threads.push(Thread { rank, ops });
    }
    Ok(Some(waiting))
}
