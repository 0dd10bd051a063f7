//! Reads results back at the end, so that the host need not wait for each.
//!
//! Only for traces. They have host time after every call, so it says nothing of whether the host
//! needs a result. In a written schedule it does.

use std::{borrow::Cow, collections::BTreeSet};

use lanecast_model::{Bytes, Direction, Error, Reader, Schedule, Site, ops_by_site};

use super::{
    edit::{NOTHING, edited},
    syncs::{waits_of_operators, without_waits},
    version::Version,
};

/// A result of up to this size is a number, which can stay on the GPU and come back with the rest.
pub(crate) const SCALAR: Bytes = Bytes::new(16);

/// A copy to the host whose own call or operator waits for it. A sync that the programmer
/// wrote is taken to be meant.
pub(crate) struct ReadBack {
    pub(crate) copy: Site,
    /// The copy itself, if it blocks.
    wait: Site,
    is_scalar: bool,
}

fn read_backs(schedule: &Schedule) -> Vec<ReadBack> {
    if !schedule.is_traced() {
        return Vec::new();
    }
    let ops = ops_by_site(schedule);
    let blocking = schedule.walk().filter(|(_, op)| op.copy().is_some_and(|copy| copy.blocking));
    let waits =
        waits_of_operators(schedule).into_iter().chain(blocking.map(|(site, _)| (site, site)));
    let read_back = |(site, wait): (Site, Site)| {
        let op = ops[site.index()];
        let copy = op.copy()?;
        let is_scalar = copy.bytes <= SCALAR;
        // Without operators, a larger copy's sync may be the programmer's.
        let is_own_wait = copy.blocking || is_scalar || op.operator().is_some();
        let is_output = copy.direction == Direction::DeviceToHost;
        let can_return = is_scalar || !copy.is_pageable();
        (is_output && is_own_wait && can_return && copy.reader != Reader::Library)
            .then_some(ReadBack { copy: site, wait, is_scalar })
    };
    waits.filter_map(read_back).collect()
}

/// The copies whose results the host is to leave alone until the end.
pub(super) fn unread(schedule: &Schedule) -> BTreeSet<Site> {
    read_backs(schedule).iter().map(|read| read.copy).collect()
}

/// The read-backs whose waits would then only hold later work back.
pub(crate) fn stalling(schedule: &Version) -> Result<Vec<ReadBack>, Error> {
    let mut reads = read_backs(schedule);
    if !reads.is_empty() {
        let needless = schedule.host_view(&unread(schedule))?.needless();
        reads.retain(|read| needless.contains(&read.wait));
    }
    Ok(reads)
}

pub(super) fn defer(schedule: &Version) -> Result<Schedule, Error> {
    let reads = stalling(schedule)?;
    let scalars: BTreeSet<Site> =
        reads.iter().filter(|read| read.is_scalar).map(|read| read.copy).collect();
    let on_gpu = edited(schedule, |site, op| {
        if scalars.contains(&site) {
            op.action = NOTHING
        }
    });
    let waits = reads.iter().map(|read| read.wait).collect();
    Ok(without_waits(Cow::Owned(on_gpu), &waits).into_owned())
}
