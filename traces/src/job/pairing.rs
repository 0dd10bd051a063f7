//! Pairs two lists of collectives, each in order of time, and finds how far their clocks are apart.
//!
//! The members of a collective start when each gets there, and end together. So ends tell the clocks'
//! difference, and parts that never ran at the same time cannot have met.

use std::ops::Range;

/// The ends of a short collective lie within this many nanoseconds.
pub(super) const TOGETHER: i64 = 15_000;
/// Those of a long one lie within this fraction of its time, as its last data passes round a ring.
const SPREAD: i64 = 4;
/// Two hosts' clocks drift apart by less than one part in this many.
const DRIFT: i64 = 10_000;
/// Each pair corrects the clocks' difference by this fraction of its own.
const FOLLOWING: i64 = 4;
/// One trace may start this many collectives before another, if their clocks give no hint.
const MOST_AHEAD: usize = 48;
/// A difference of the clocks is judged by this many collectives.
const JUDGED: usize = 256;
/// So many pairs are no chance, even if the lists overlap only in part.
const MANY: usize = 8;

/// One GPU's part in a collective, or the time that all the parts so far have in common.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) time: Range<i64>,
    /// The bytes that all its members must agree on, if it has such.
    pub(super) bytes: Option<u64>,
    /// What it stands for, to the caller.
    pub(super) id: usize,
}

/// How the members of a kind of collective depend on each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bond {
    /// None can end before all have started, as in an all-reduce.
    Mutual,
    /// A sender may end before its receiver starts, and each time have another.
    Loose,
}

#[derive(Default)]
pub(super) struct Pairing {
    pub(super) pairs: Vec<Pair>,
    /// The pairs that end together.
    pub(super) together: usize,
    /// Each pair adds up to 1, the more the nearer its ends are.
    pub(super) closeness: f64,
    /// On each side, the runs between two pairs that are in none.
    gaps: [usize; 2],
    shorter_list: usize,
}

pub(super) struct Pair {
    pub(super) own: usize,
    pub(super) other: usize,
    /// What to add to the own clock there.
    pub(super) shift: i64,
}

impl Pairing {
    /// Whether the lists are of the same collectives, but for some that a trace lacks.
    pub(super) fn is_convincing(&self) -> bool {
        let is_most = 2 * self.together >= self.pairs.len() + self.gaps[0].min(self.gaps[1]);
        is_most && self.together >= MANY.min(self.shorter_list.div_ceil(2)).max(1)
    }

    /// Whether each of the shorter list is paired, with no other between them.
    pub(super) fn leaves_none_out(&self) -> bool {
        self.pairs.len() == self.shorter_list && self.gaps == [0; 2]
    }

    /// Whether each side has collectives that the other has not, as two groups that run alike do.
    pub(super) fn has_gaps_on_both_sides(&self) -> bool {
        self.gaps.iter().all(|&gaps| gaps > 0)
    }
}

/// Takes both lists in order. `shift` is to be added to the `own` clock at the time `since`.
pub(super) fn pair(
    own: &[Run],
    others: &[Run],
    bond: Bond,
    mut shift: i64,
    mut since: i64,
) -> Pairing {
    let mut pairing = Pairing { shorter_list: own.len().min(others.len()), ..Pairing::default() };
    let (mut at, mut other_at) = (0, 0);
    while let (Some(run), Some(other)) = (own.get(at), others.get(other_at)) {
        let apart = |run: &Run, other: &Run| other.time.end - (run.time.end + shift);
        let slack = TOGETHER + (run.time.end - since).abs() / DRIFT;
        let common =
            other.time.end.min(run.time.end + shift) - other.time.start.max(run.time.start + shift);
        let miss = apart(run, other);
        let ends_together = miss.abs() <= slack + common.max(0) / SPREAD;
        let is_nearest = || {
            let next = own.get(at + 1).map(|next| apart(next, other));
            let other_next = others.get(other_at + 1).map(|next| apart(run, next));
            next.into_iter().chain(other_next).all(|next| next.abs() >= miss.abs())
        };
        // It does after the first pair, and if both lists begin and end alike.
        let order_decides = || {
            let is_in_step = at == other_at && own.len() == others.len();
            !pairing.pairs.is_empty()
                || is_in_step
                || is_nearest()
                || (ends_together && common > TOGETHER)
        };
        let meets = match bond {
            Bond::Loose => common > 0 && ends_together && is_nearest(),
            Bond::Mutual => common > -slack && order_decides(),
        };
        if !meets || run.bytes.zip(other.bytes).is_some_and(|(own, other)| own != other) {
            if miss > 0 {
                at += 1
            } else {
                other_at += 1
            }
            continue;
        }
        if let Some(last) = pairing.pairs.last() {
            pairing.gaps[0] += at - last.own - 1;
            pairing.gaps[1] += other_at - last.other - 1;
        }
        pairing.pairs.push(Pair { own: at, other: other_at, shift });
        pairing.together += usize::from(ends_together);
        pairing.closeness += 1.0 / (1.0 + miss.abs() as f64 / TOGETHER as f64);
        if miss.abs() <= slack {
            (shift, since) = (shift + miss / FOLLOWING, run.time.end);
        }
        (at, other_at) = (at + 1, other_at + 1);
    }
    pairing
}

/// What to add to the `own` clock for the first ends to agree best. If several do, the first pair with the first.
pub(super) fn best_shift(own: &[Run], others: &[Run], bond: Bond) -> i64 {
    let (Some(first), Some(other_first)) = (own.first(), others.first()) else { return 0 };
    let from = |runs: &[Run], time: i64| {
        runs.partition_point(|run| run.time.end < time).min(runs.len() - 1)
    };
    let between = |run: &Run, other: &Run| other.time.end - run.time.end;
    let (near, other_near) = (from(own, other_first.time.end), from(others, first.time.end));
    let around = &others[other_near.saturating_sub(MOST_AHEAD / 2)..];
    let shifts = [between(first, other_first), 0]
        .into_iter()
        .chain(others.iter().take(MOST_AHEAD).map(|other| between(first, other)))
        .chain(own.iter().take(MOST_AHEAD).map(|run| between(run, other_first)))
        .chain(around.iter().take(MOST_AHEAD).map(|other| between(&own[near], other)));

    let judged = |shift: i64| {
        let own = &own[from(own, other_first.time.start - shift)..];
        let others = &others[from(others, first.time.start + shift)..];
        let [own, others] = [own, others].map(|runs| &runs[..runs.len().min(JUDGED)]);
        (pair(own, others, bond, shift, own[0].time.end), own, others)
    };
    let best = shifts
        .map(judged)
        .reduce(|best, next| if next.0.closeness > best.0.closeness { next } else { best });
    let Some((pairing, own, others)) = best else { return 0 };
    let first_pairs = pairing.pairs.iter().take(2 * MANY);
    let mut apart =
        Vec::from_iter(first_pairs.map(|pair| between(&own[pair.own], &others[pair.other])));
    apart.sort_unstable();
    // Clocks that agree as well as ends do are one.
    apart.get(apart.len() / 2).copied().filter(|shift| shift.abs() > TOGETHER).unwrap_or(0)
}
