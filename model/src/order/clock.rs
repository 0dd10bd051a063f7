//! These vector clocks share their memory.
//!
//! Each stream, event and thread has a clock, and most differ from another in a few entries. So a
//! clock is a persistent Patricia trie, and what two of them share is neither copied nor compared.

use std::{ops::RangeInclusive, rc::Rc};

use crate::program::{LaneId, ThreadId};

/// One run of an operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub thread: ThreadId,
    pub lane: LaneId,
    /// Its position among its thread's operations in the lane, counted from 1.
    pub(super) count: u64,
}

impl Stamp {
    fn key(self) -> u64 {
        u64::from(self.thread.raw()) << 32 | u64::from(self.lane.raw())
    }
}

/// By thread and lane, the last of that thread's operations there that has ended.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

enum Node {
    Leaf(Stamp),
    /// With the lower and the upper half of its keys.
    Branch(Keys, [Rc<Node>; 2]),
}

/// The keys that are `prefix` but for their lowest `bits`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Keys {
    prefix: u64,
    bits: u32,
}

impl Clock {
    pub fn has_seen(&self, stamp: Stamp) -> bool {
        let part = self.0.as_ref().and_then(|root| root.part(Keys::only(stamp)));
        part.is_some_and(|leaf| leaf.count() >= stamp.count)
    }

    /// Shows `visit`, lane by lane, the operations that it has seen and `earlier` has not.
    pub fn gains_over(&self, earlier: &Self, mut visit: impl FnMut(RangeInclusive<Stamp>)) {
        if let Some(root) = &self.0 {
            root.gains_over(earlier.0.as_ref(), &mut visit);
        }
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        let mut includes = true;
        other.gains_over(self, |_| includes = false);
        includes
    }

    pub(super) fn see(&mut self, stamp: Stamp) {
        if self.0.as_mut().is_none_or(|root| !Node::advance(root, stamp)) {
            self.learn(&Self(Some(Rc::new(Node::Leaf(stamp)))));
        }
    }

    pub(super) fn learn(&mut self, other: &Self) {
        let Some(theirs) = &other.0 else { return };
        self.0 = Some(self.0.as_ref().map_or_else(|| theirs.clone(), |ours| ours.joined(theirs)));
    }
}

impl Keys {
    fn only(stamp: Stamp) -> Self {
        Self { prefix: stamp.key(), bits: 0 }
    }

    /// The fewest that hold both.
    fn with(self, other: Self) -> Self {
        let differing = u64::BITS - (self.prefix ^ other.prefix).leading_zeros();
        let bits = differing.max(self.bits).max(other.bits);
        Self { prefix: self.prefix >> bits << bits, bits }
    }

    fn half_of(self, whole: Self) -> usize {
        (self.prefix >> (whole.bits - 1) & 1) as usize
    }
}

impl Node {
    fn keys(&self) -> Keys {
        match *self {
            Self::Leaf(stamp) => Keys::only(stamp),
            Self::Branch(keys, _) => keys,
        }
    }

    fn count(&self) -> u64 {
        if let Self::Leaf(stamp) = self { stamp.count } else { 0 }
    }

    /// Brings the entry of `stamp` up to it in place, if there is one and no other clock shares it.
    fn advance(node: &mut Rc<Self>, stamp: Stamp) -> bool {
        match Rc::get_mut(node) {
            Some(Self::Branch(keys, halves)) => {
                Self::advance(&mut halves[Keys::only(stamp).half_of(*keys)], stamp)
            }
            Some(Self::Leaf(last)) if last.key() == stamp.key() => {
                last.count = last.count.max(stamp.count);
                true
            }
            Some(Self::Leaf(_)) | None => false,
        }
    }

    /// Its entries among `keys`, if it has any.
    fn part(self: &Rc<Self>, keys: Keys) -> Option<&Rc<Self>> {
        match &**self {
            Self::Branch(own, halves) if own.bits > keys.bits => {
                halves[keys.half_of(*own)].part(keys)
            }
            Self::Branch(..) | Self::Leaf(_) => (keys.with(self.keys()) == keys).then_some(self),
        }
    }

    fn gains_over(
        self: &Rc<Self>,
        earlier: Option<&Rc<Self>>,
        visit: &mut impl FnMut(RangeInclusive<Stamp>),
    ) {
        let earlier = earlier.and_then(|earlier| earlier.part(self.keys()));
        if earlier.is_some_and(|earlier| Rc::ptr_eq(self, earlier)) {
            return;
        }
        match **self {
            Self::Branch(_, ref halves) => {
                halves.iter().for_each(|half| half.gains_over(earlier, visit));
            }
            Self::Leaf(last) => {
                let seen = earlier.map_or(0, |earlier| earlier.count());
                if seen < last.count {
                    visit(Stamp { count: seen + 1, ..last }..=last);
                }
            }
        }
    }

    /// One of the two itself, wherever that has all that the other has.
    fn joined(self: &Rc<Self>, other: &Rc<Self>) -> Rc<Self> {
        let keys = self.keys().with(other.keys());
        if keys.bits == 0 || Rc::ptr_eq(self, other) {
            return if other.count() > self.count() { other } else { self }.clone();
        }
        let both = [self, other].map(|node| node.halves(keys));
        let halves = [0, 1].map(|side| match both.map(|halves| halves[side]) {
            [Some(ours), Some(theirs)] => ours.joined(theirs),
            [ours, theirs] => ours.or(theirs).expect("each half has entries").clone(),
        });
        let is_same = |side: usize, own: Option<&Rc<Self>>| {
            own.is_some_and(|own| Rc::ptr_eq(own, &halves[side]))
        };
        match both.iter().position(|&[lower, upper]| is_same(0, lower) && is_same(1, upper)) {
            Some(whole) => [self, other][whole].clone(),
            None => Rc::new(Self::Branch(keys, halves)),
        }
    }

    /// Its entries in each half of `keys`, which hold all of its own.
    fn halves(self: &Rc<Self>, keys: Keys) -> [Option<&Rc<Self>>; 2] {
        match &**self {
            Self::Branch(own, halves) if *own == keys => halves.each_ref().map(Some),
            Self::Branch(..) | Self::Leaf(_) => {
                [0, 1].map(|side| (self.keys().half_of(keys) == side).then_some(self))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn stamps() -> impl Strategy<Value = Vec<(usize, usize, u64)>> {
        prop::collection::vec((0..3usize, 0..20usize, 1..4u64), 0..30)
    }

    fn stamp((thread, lane, count): (usize, usize, u64)) -> Stamp {
        Stamp { thread: thread.into(), lane: lane.into(), count }
    }

    /// With all that has then ended.
    fn clock(stamps: &[(usize, usize, u64)]) -> (Clock, BTreeSet<Stamp>) {
        let mut clock = Clock::default();
        stamps.iter().for_each(|&one| clock.see(stamp(one)));
        let up_to = |&(thread, lane, last)| (1..=last).map(move |count| (thread, lane, count));
        (clock, stamps.iter().flat_map(up_to).map(stamp).collect())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_clock_is_the_set_of_what_has_ended(ours in stamps(), theirs in stamps(), asked in stamps()) {
            let [(earlier, known), (other, told)] = [ours, theirs].map(|stamps| clock(&stamps));
            let mut later = earlier.clone();
            later.learn(&other);
            for one in asked.into_iter().map(stamp) {
                prop_assert_eq!(later.has_seen(one), known.contains(&one) || told.contains(&one));
            }
            let mut gained: Vec<Stamp> = Vec::new();
            later.gains_over(&earlier, |range| gained.extend(told.range(range)));
            prop_assert!(gained.into_iter().eq(told.difference(&known).copied()));
        }
    }
}
