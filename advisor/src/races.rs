//! Finds the operations that touch a declared buffer in no fixed order, where one of two writes.

mod history;

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{Error, Program, Schedule, Site, follow};

use self::history::{History, Kept};
use crate::touches::Touches;

/// Beyond this many racing operations on a buffer, not every race among them is looked for.
pub(crate) const MOST_RACING: usize = 1000;

/// By buffer name: the operations that race on it.
pub(crate) type Races = BTreeMap<String, BTreeSet<Site>>;

/// Follows every turn of every loop, so give it the [first turns](crate::first_turns).
pub(crate) fn find(schedule: &Schedule) -> Result<Races, Error> {
    let mut races: BTreeMap<&str, BTreeSet<Site>> = BTreeMap::new();
    each_race(schedule, Kept::LastOfLane, |buffer, sites| {
        let racing = races.entry(buffer).or_default();
        racing.extend(sites);
        racing.len() > MOST_RACING
    })?;
    Ok(races.into_iter().map(|(buffer, sites)| (buffer.into(), sites)).collect())
}

/// Each two operations that race, the one that is issued first in front, with a buffer that they share.
pub(crate) fn pairs(schedule: &Schedule) -> Result<BTreeMap<[Site; 2], String>, Error> {
    let mut pairs = BTreeMap::new();
    each_race(schedule, Kept::LastOfOperation, |buffer, sites| {
        pairs.entry(sites).or_insert_with(|| buffer.into());
        false
    })?;
    Ok(pairs)
}

/// `visit` is given a buffer and two operations, and returns whether to forget the earlier.
fn each_race<'s>(
    schedule: &'s Schedule,
    kept: Kept,
    mut visit: impl FnMut(&'s str, [Site; 2]) -> bool,
) -> Result<(), Error> {
    if schedule.buffers.is_empty() {
        return Ok(());
    }
    let (program, touches) = (Program::compile(schedule)?, Touches::new(schedule));
    let mut history = History::new(&program, &touches, kept);
    follow(&program, |seen, _| {
        let Some(issued) = seen.issued() else { return };
        for touch in touches.of(&seen) {
            let buffer = &schedule.buffers[touch.buffer].name;
            history.each_race(&touch, issued, |earlier| visit(buffer, [earlier, issued.site]));
            history.add(&touch, issued);
        }
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use lanecast_model::{Access, Buffer, Bytes, Kernel, Op, Stamp, Time};
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::touches::Touch;

    const SIZE: u64 = 24;

    fn ops(streams: u32, length: usize) -> impl Strategy<Value = Vec<Op>> {
        let access = (0..SIZE, 1..SIZE).prop_map(|(start, length)| {
            let mut access = Access::whole("b");
            access.range = Some(Bytes::new(start)..Bytes::new(SIZE.min(start + length)));
            access
        });
        let kernel = (0..streams, vec(access.clone(), 0..2), vec(access, 0..2)).prop_map(
            |(stream, reads, writes)| {
                let mut kernel = Kernel::timed(stream, Time::from_micros(1.0));
                (kernel.reads, kernel.writes) = (reads, writes);
                kernel.into()
            },
        );
        let handover = (0..streams, 0..streams)
            .prop_map(|(from, to)| Op::repeat(1, [Op::record(from, "e"), Op::wait(to, "e")]));
        vec(
            prop_oneof![6 => kernel, 2 => handover, 1 => (0..streams).prop_map(Op::sync_stream)],
            0..length,
        )
    }

    fn schedule() -> impl Strategy<Value = Schedule> {
        let threads = (2..16u32).prop_flat_map(|streams| (ops(streams, 60), ops(streams, 4)));
        (threads, 1..3u64).prop_map(|((main, other), turns)| {
            Schedule::new([Op::repeat(turns, main)])
                .with_thread(other)
                .with_buffer(Buffer::new("b", Bytes::new(SIZE)))
        })
    }

    fn by_comparing_all(schedule: &Schedule) -> BTreeSet<[Site; 2]> {
        let touches = Touches::new(schedule);
        let (mut uses, mut races) = (Vec::<(Touch, Site, Stamp)>::new(), BTreeSet::new());
        follow(&Program::compile(schedule).unwrap(), |seen, _| {
            let Some(issued) = seen.issued() else { return };
            for touch in touches.of(&seen) {
                for (other, site, stamp) in &uses {
                    let overlaps =
                        other.range.start < touch.range.end && touch.range.start < other.range.end;
                    let is_ordered = stamp.lane == issued.stamp.lane || issued.follows(*stamp);
                    if overlaps && (other.writes || touch.writes) && !is_ordered {
                        races.insert([*site, issued.site]);
                    }
                }
                uses.push((touch, issued.site, issued.stamp));
            }
        });
        races
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn the_search_finds_what_comparing_all_uses_does(schedule in schedule()) {
            let expected = by_comparing_all(&schedule);
            prop_assert_eq!(&BTreeSet::from_iter(pairs(&schedule).unwrap().into_keys()), &expected);

            let racing = find(&schedule).unwrap().remove("b").unwrap_or_default();
            prop_assert!(expected.iter().all(|[_, later]| racing.contains(later)));
            prop_assert!(racing.is_subset(&expected.into_iter().flatten().collect()));
        }
    }
}
