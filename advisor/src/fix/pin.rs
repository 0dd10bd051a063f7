//! Pins the host's memory.

use std::{borrow::Cow, collections::BTreeSet};

use lanecast_model::{
    BufferAction, BufferCall, DeviceOp, Direction, Error, Location, Memory, Op, Schedule, Transfer,
    ops_by_site,
};

use super::{
    edit::edited,
    syncs::{waits_of_operators, without_waits},
    version::Version,
};
use crate::touches;

pub(super) fn pin(schedule: &Version) -> Result<Schedule, Error> {
    let view = schedule.host_view(&BTreeSet::new())?;
    let pinned = edited(schedule, |site, op| {
        if !op.is_one_off()
            && op.copy().is_some_and(Transfer::is_pageable)
            && let Some(copy) = op.copy_mut()
        {
            copy.memory = Memory::Pinned;
            // A pageable copy is done with the host's memory when it returns. A pinned one must be told to.
            copy.blocking |= view.needed.contains(&site);
        }
    });
    let ops = ops_by_site(schedule);
    let is_staged_input = |op: &Op| {
        op.copy()
            .is_some_and(|copy| copy.is_pageable() && copy.direction == Direction::HostToDevice)
    };
    let waits = waits_of_operators(schedule)
        .into_iter()
        .filter(|(copy, _)| is_staged_input(ops[copy.index()]));
    let needless = &waits.map(|(_, sync)| sync).collect() & &view.needless();
    let mut pinned = without_waits(Cow::Owned(pinned), &needless).into_owned();
    pin_buffers(schedule, &mut pinned);
    Ok(pinned)
}

/// A buffer that is copied again and again is pinned before the run. One that is copied once has
/// nothing to spread that cost over, so it is paid in the run.
fn pin_buffers(original: &Schedule, pinned: &mut Schedule) {
    let staged = touches::bytes_moved(
        original,
        |work| matches!(work, DeviceOp::Copy(copy) if copy.is_pageable()),
    );
    let managed: BTreeSet<&str> =
        original.walk().filter_map(|(_, op)| op.buffer_call().map(|call| &*call.buffer)).collect();
    let mut used_once = Vec::new();
    for buffer in &mut pinned.buffers {
        let Some(&bytes) = staged.get(&*buffer.name) else { continue };
        if buffer.location != Location::Pageable || managed.contains(&*buffer.name) {
            continue;
        }
        if bytes > buffer.bytes {
            buffer.location = Location::Pinned;
        } else {
            used_once.push(buffer.name.as_str());
        }
    }
    let calls = |action| used_once.iter().map(move |&name| Op::from(BufferCall::new(action, name)));
    pinned.ops.splice(..0, calls(BufferAction::Pin));
    pinned.ops.extend(calls(BufferAction::Unpin));
}
