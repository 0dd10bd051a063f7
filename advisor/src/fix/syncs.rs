//! Drops the waits whose results the host does not use.

use std::{borrow::Cow, collections::BTreeSet};

use lanecast_model::{DeviceOp, Error, Framework, Op, Schedule, Site, ops_by_site};

use super::{
    edit::{NOTHING, is_nothing, without},
    version::Version,
};

pub(super) fn drop_needless(schedule: &Version) -> Result<Schedule, Error> {
    Ok(without_waits(Cow::Borrowed(schedule), &needless(schedule)?).into_owned())
}

/// The syncs and blocking copies that only hold later work back.
pub(crate) fn needless(schedule: &Version) -> Result<BTreeSet<Site>, Error> {
    let mut sites = schedule.host_view(&BTreeSet::new())?.needless();
    let ops = ops_by_site(schedule);
    sites.retain(|site| is_chosen_wait(ops[site.index()]));
    Ok(sites)
}

/// Other calls wait too, but cannot be told not to.
fn is_chosen_wait(op: &Op) -> bool {
    op.is_sync() || op.copy().is_some_and(|copy| copy.blocking)
}

/// Each copy that PyTorch follows with a sync of its own, as `.to()` and `.item()` do, with that sync.
pub(super) fn waits_of_operators(schedule: &Schedule) -> Vec<(Site, Site)> {
    if schedule.framework() != Framework::PyTorch {
        return Vec::new();
    }
    let is_call = |(_, op): &(Site, &Op)| op.host_time().is_none() && !op.is_unexplained();
    let calls: Vec<(Site, &Op)> = schedule.walk().filter(is_call).collect();
    let belong_together = |&&[(_, copy), (_, sync)]: &&[(Site, &Op); 2]| {
        copy.work().is_some_and(DeviceOp::is_host_copy)
            && sync.is_sync()
            && sync.stream() == copy.stream()
            && sync.operator() == copy.operator()
    };
    calls
        .array_windows()
        .filter(belong_together)
        .map(|&[(copy, _), (sync, _)]| (copy, sync))
        .collect()
}

/// The copies at `sites` no longer block, and the other operations there go.
pub(super) fn without_waits<'s>(
    schedule: Cow<'s, Schedule>,
    sites: &BTreeSet<Site>,
) -> Cow<'s, Schedule> {
    if sites.is_empty() {
        return schedule;
    }
    let mut blanked = schedule.into_owned();
    blanked.edit(|site, op| {
        if !sites.contains(&site) {
            return;
        }
        if let Some(copy) = op.copy_mut() { copy.blocking = false } else { op.action = NOTHING }
    });
    Cow::Owned(without(blanked, is_nothing))
}
