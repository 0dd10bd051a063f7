//! Finds the operations that touch a declared buffer in no fixed order, where one of two writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use lanecast_model::{
    Bytes, Error, Schedule, Site,
    internal::{Issued, Program, Stamp, follow},
};

use crate::touches::{Touch, Touches};

/// By buffer name: the operations that race on it.
pub(crate) type Races = BTreeMap<String, BTreeSet<Site>>;

/// One run of an operation on a buffer.
struct Use {
    site: Site,
    stamp: Stamp,
    range: Range<Bytes>,
    writes: bool,
}

impl Use {
    fn ends_before(&self, later: &Issued) -> bool {
        self.stamp.lane == later.stamp.lane || later.follows(self.stamp)
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let overlaps =
            self.range.start.max(other.range.start) < self.range.end.min(other.range.end);
        overlaps && (self.writes || other.writes)
    }
}

/// Follows every turn of every loop, so give it a [`sample`](crate::touches::sample).
pub(crate) fn find(schedule: &Schedule) -> Result<Races, Error> {
    let mut races = Races::new();
    // Whatever races with the earlier use also races with such a later one.
    let stands_for = |later: &Use, earlier: &Use| later.writes || !earlier.writes;
    each_race(schedule, stands_for, |buffer, sites| {
        races.entry(buffer.into()).or_default().extend(sites);
    })?;
    Ok(races)
}

/// Each two operations that race, the one that is issued first in front, with a buffer that they share.
pub(crate) fn pairs(schedule: &Schedule) -> Result<BTreeMap<[Site; 2], String>, Error> {
    let mut pairs = BTreeMap::new();
    let is_next_turn =
        |later: &Use, earlier: &Use| (later.site, later.writes) == (earlier.site, earlier.writes);
    each_race(schedule, is_next_turn, |buffer, sites| {
        pairs.entry(sites).or_insert_with(|| buffer.into());
    })?;
    Ok(pairs)
}

/// A use is forgotten once a later one of the same range follows it and `stands_for` it.
fn each_race(
    schedule: &Schedule,
    stands_for: impl Fn(&Use, &Use) -> bool,
    mut visit: impl FnMut(&str, [Site; 2]),
) -> Result<(), Error> {
    if schedule.buffers.is_empty() {
        return Ok(());
    }
    let touches = Touches::new(schedule);
    let mut histories: Vec<Vec<Use>> = schedule.buffers.iter().map(|_| Vec::new()).collect();
    follow(&Program::compile(schedule)?, |seen, _| {
        let Some(issued) = seen.issued() else { return };
        for Touch { buffer, range, writes } in touches.of(&seen) {
            let this = Use { site: issued.site, stamp: issued.stamp, range, writes };
            let history = &mut histories[buffer];
            for earlier in history.iter() {
                if earlier.conflicts_with(&this) && !earlier.ends_before(issued) {
                    visit(&schedule.buffers[buffer].name, [earlier.site, this.site]);
                }
            }
            history.retain(|earlier| {
                !(earlier.range == this.range
                    && earlier.ends_before(issued)
                    && stands_for(&this, earlier))
            });
            history.push(this);
        }
    });
    Ok(())
}
