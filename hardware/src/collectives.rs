//! Stands in for collectives. No NCCL is run, so one can only hold its stream for the time that it is given.

use std::{borrow::Cow, collections::BTreeSet};

use lanecast_model::{Collective, DeviceOp, Error, Kernel, Op, Schedule};

/// The schedule with an opaque kernel in the place of each collective.
pub(crate) fn with_stand_ins(schedule: &Schedule) -> Result<Cow<'_, Schedule>, Error> {
    let collectives = || schedule.walk().filter_map(|(site, op)| Some((site, op.collective()?)));
    let meeting = collectives().filter(|(_, part)| part.gpus.is_some() || part.group.is_some());
    let gpus = BTreeSet::from_iter(meeting.map(|(_, part)| schedule.stream(part.stream).device));
    if let Some((site, _)) = collectives().find(|(_, part)| part.time.is_none() || gpus.len() > 1) {
        let why = "lanecast runs no NCCL, so a collective can be measured only with its `time`, and on one GPU";
        return Err(Error::new(why).at(schedule.path(site)));
    }
    let mut schedule = Cow::Borrowed(schedule);
    if schedule.written_ops().any(Op::is_collective) {
        schedule.to_mut().edit(|_, op| {
            if let Some(kernel) = op.collective().map(stand_in) {
                op.action = DeviceOp::Kernel(kernel).into();
            }
        });
    }
    Ok(schedule)
}

fn stand_in(part: &Collective) -> Kernel {
    let time = part.waiting + part.time.unwrap_or_default();
    Kernel { name: part.name.clone(), ..Kernel::opaque(part.stream.0, time) }
}
