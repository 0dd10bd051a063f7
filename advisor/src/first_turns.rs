//! Cuts a program's loops down to their first turns, which show all that is ordered and all that is not.
//!
//! No time is taken from them. Loops that signal must stay in step with each other, so their counts
//! are read as multiples of a common unit, with small remainders, and only the unit shrinks.

use std::{borrow::Cow, collections::BTreeSet};

use lanecast_model::{Action, Error, Op, Schedule, calls_of};

/// Two buffers that alternate are each used again within this many.
const TURNS: u64 = 4;
/// A program with up to this many calls is followed whole.
const FEW_CALLS: u64 = 20_000;
/// A turn with more calls than this gets two turns in place of those.
const LONG_TURN: u64 = 1000;
/// The further turns of a long loop have at most this many calls.
const CALLS_FOR_HAND_OVERS: u64 = 200_000;
/// Each signal is remembered, so memory sets this limit.
const MOST_CALLS: u64 = 8_000_000;
/// The longest counts are tried as units, and no more than this many.
const UNITS_TRIED: usize = 16;

/// Every operation keeps its site.
pub(crate) fn first_turns(schedule: &Schedule) -> Result<Cow<'_, Schedule>, Error> {
    let is_long = |(_, op): (_, &Op)| op.turns() > 2;
    if !schedule.walk().any(is_long) || schedule.calls() <= FEW_CALLS {
        return within_limit(Cow::Borrowed(schedule));
    }
    let mut cut = schedule.clone();
    cut.edit(|_, op| {
        if signals_in(std::slice::from_ref(op), None) == 0
            && let Some((count, body)) = as_loop(op)
        {
            *count = (TURNS + hand_overs(body)).min(*count);
        }
    });
    while let Some(shrinking) = Shrinking::of(&cut) {
        cut.thread_ops_mut().for_each(|ops| shrinking.apply(ops));
    }
    cut.thread_ops_mut().for_each(|ops| cut_long_turns(ops));
    within_limit(Cow::Owned(cut))
}

fn within_limit(schedule: Cow<Schedule>) -> Result<Cow<Schedule>, Error> {
    if schedule.calls() > MOST_CALLS {
        return Err(Error::new(format!(
            "the first turns of the loops are over the limit of {MOST_CALLS} calls for a check of their order"
        )));
    }
    Ok(schedule)
}

fn cut_long_turns(ops: &mut [Op]) {
    for (count, body) in ops.iter_mut().filter_map(as_loop) {
        cut_long_turns(body);
        if calls_of(body) > LONG_TURN && signals_in(body, None) == 0 {
            *count = (2 + hand_overs(body).min(CALLS_FOR_HAND_OVERS / calls_of(body))).min(*count);
        }
    }
}

/// The most turns in which an order passes from one stream to the last that it reaches. It may wait
/// for the next turn at each event, and need not pass a stream twice.
fn hand_overs(body: &[Op]) -> u64 {
    let (mut events, mut streams) = (0, BTreeSet::new());
    let mut open: Vec<&Op> = body.iter().collect();
    while let Some(op) = open.pop() {
        open.extend(op.body());
        events += usize::from(op.event().is_some());
        streams.extend(op.stream());
    }
    events.min(2 * streams.len()) as u64
}

fn as_loop(op: &mut Op) -> Option<(&mut u64, &mut Vec<Op>)> {
    if let Action::Repeat { count, ops, .. } = &mut op.action { Some((count, ops)) } else { None }
}

/// How often `ops` signal or await. With a `unit`, a loop that holds it counts by its remainder.
fn signals_in(ops: &[Op], unit: Option<u64>) -> u64 {
    let of_one = |op: &Op| {
        if let Action::Signal(_) | Action::Await(_) = op.action {
            return 1;
        }
        let (count, body) = (op.turns(), op.body());
        match unit.map(|unit| multiple(count, unit) * unit) {
            Some(whole @ 1..) => count.abs_diff(whole).saturating_mul(signals_in(body, None)),
            Some(0) | None => count.saturating_mul(signals_in(body, unit)),
        }
    };
    ops.iter().map(of_one).fold(0, u64::saturating_add)
}

/// The nearest.
fn multiple(count: u64, unit: u64) -> u64 {
    (count + unit / 2) / unit
}

/// Takes the same number of turns out of each unit.
struct Shrinking {
    unit: u64,
    by: u64,
}

impl Shrinking {
    /// A unit stays larger than all the remainders, so that no signal meets another `await` than before.
    fn of(schedule: &Schedule) -> Option<Self> {
        let turns = schedule.walk().map(|(_, op)| op.turns());
        let counts: BTreeSet<u64> = turns.filter(|&count| count > 2 * TURNS).collect();
        let longest = || counts.iter().copied().rev().take(UNITS_TRIED);
        let common = longest().scan(0, |common, count| {
            *common = common_divisor(*common, count);
            Some(*common)
        });
        let hand_overs: u64 = schedule.thread_ops().map(|ops| hand_overs(ops)).sum();
        longest().chain(common).find_map(|unit| {
            let remainders = schedule.thread_ops().map(|ops| signals_in(ops, Some(unit)));
            let left = remainders.fold(TURNS + hand_overs, u64::saturating_add);
            (left <= unit / 2).then(|| Self { unit, by: unit - left })
        })
    }

    fn apply(&self, ops: &mut [Op]) {
        for (count, body) in ops.iter_mut().filter_map(as_loop) {
            match multiple(*count, self.unit) {
                0 => self.apply(body),
                _ if signals_in(body, None) == 0 => {}
                units => *count = count.saturating_sub(units * self.by),
            }
        }
    }
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use lanecast_model::Time;

    use super::*;

    fn signals(count: u64) -> Op {
        Op::repeat(count, [Op::from(Action::Signal("batch".into()))])
    }

    fn awaits(count: u64) -> Op {
        Op::repeat(count, [Op::from(Action::Await("batch".into()))])
    }

    fn counts<const A: usize, const B: usize>(main: [Op; A], other: [Op; B]) -> Vec<u64> {
        let schedule = Schedule::new(main).with_thread(other);
        let cut = first_turns(&schedule).unwrap();
        let loops = cut.walk().filter(|(_, op)| matches!(op.action, Action::Repeat { .. }));
        loops.map(|(_, op)| op.turns()).collect()
    }

    #[test]
    fn loops_without_signals_keep_four_turns() {
        let work = |count| Op::repeat(count, [Op::host(Time::ZERO)]);
        assert_eq!(counts([work(3)], [work(1_000_000)]), [3, 4]);
    }

    #[test]
    fn a_flat_loop_stays_in_step_with_nested_ones() {
        assert_eq!(counts([signals(600_000)], [Op::repeat(1000, [awaits(600)])]), [16, 4, 4]);
        assert_eq!(
            counts([Op::repeat(600_000, [signals(2)])], [Op::repeat(400_000, [awaits(3)])]),
            [12, 2, 8, 3]
        );
    }

    #[test]
    fn a_head_start_is_kept() {
        let [first, rest, taken] = counts([signals(2), signals(99_998)], [awaits(100_000)])[..]
        else {
            panic!("there are three loops");
        };
        assert_eq!((first, first + rest), (2, taken));
        assert!(taken < 20);
    }
}
