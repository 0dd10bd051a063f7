//! Finds the operations that touch a declared buffer in no fixed order, where one of two writes.

mod history;

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{
    Error, Schedule, Site,
    internal::{Program, follow},
};

use self::history::{History, Use};
use crate::touches::Touches;

/// Beyond this many racing operations on a buffer, not every race among them is looked for.
pub(crate) const MOST_RACING: usize = 1000;

/// By buffer name: the operations that race on it.
pub(crate) type Races = BTreeMap<String, BTreeSet<Site>>;

/// Follows every turn of every loop, so give it the [first turns](crate::first_turns).
pub(crate) fn find(schedule: &Schedule) -> Result<Races, Error> {
    let mut races: BTreeMap<&str, BTreeSet<Site>> = BTreeMap::new();
    each_conflict(schedule, History::by_lane(schedule), |conflict| {
        if conflict.is_ordered {
            // Whatever races with the earlier use also races with such a later one.
            return conflict.is_overwritten;
        }
        let racing = races.entry(conflict.buffer).or_default();
        racing.extend(conflict.sites);
        racing.len() > MOST_RACING
    })?;
    Ok(races.into_iter().map(|(buffer, sites)| (buffer.into(), sites)).collect())
}

/// Each two operations that race, the one that is issued first in front, with a buffer that they share.
pub(crate) fn pairs(schedule: &Schedule) -> Result<BTreeMap<[Site; 2], String>, Error> {
    let mut pairs = BTreeMap::new();
    each_conflict(schedule, History::by_site(schedule), |conflict| {
        if !conflict.is_ordered {
            pairs.entry(conflict.sites).or_insert_with(|| conflict.buffer.into());
        }
        false
    })?;
    Ok(pairs)
}

/// Two uses of the same bytes, of which at least one writes.
struct Conflict<'s> {
    buffer: &'s str,
    /// In order of issue.
    sites: [Site; 2],
    is_ordered: bool,
    /// Whether the later writes all that the earlier touches.
    is_overwritten: bool,
}

/// `visit` returns whether to forget the earlier of the two.
fn each_conflict<'s>(
    schedule: &'s Schedule,
    mut history: History,
    mut visit: impl FnMut(Conflict<'s>) -> bool,
) -> Result<(), Error> {
    if schedule.buffers.is_empty() {
        return Ok(());
    }
    let touches = Touches::new(schedule);
    follow(&Program::compile(schedule)?, |seen, _| {
        let Some(issued) = seen.issued() else { return };
        for touch in touches.of(&seen).into_iter().filter(|touch| !touch.range.is_empty()) {
            history.forget_conflicting(&touch, |range, earlier| {
                let is_within = touch.range.start <= range.start && range.end <= touch.range.end;
                visit(Conflict {
                    buffer: &schedule.buffers[touch.buffer].name,
                    sites: [earlier.site, issued.site],
                    is_ordered: earlier.stamp.lane == issued.stamp.lane
                        || issued.follows(earlier.stamp),
                    is_overwritten: touch.writes && is_within,
                })
            });
            history.add(&touch, Use { site: issued.site, stamp: issued.stamp });
        }
    });
    Ok(())
}
