//! Keeps running sums over the gaps between events, whose differences describe any stretch of a run.

use crate::Time;

#[derive(Clone, Copy, Default)]
pub(super) struct Pulse {
    last: Time,
    pub(super) events: u64,
    /// Two stretches add the same to it only if they have the same gaps, to the picosecond.
    pub(super) digest: u64,
    /// The squares of the gaps. A stretch adds more or less as its parts shift against each other.
    pub(super) unevenness: u128,
}

impl Pulse {
    #[inline]
    pub(super) fn beat(&mut self, now: Time, label: u64) {
        let gap = (now - std::mem::replace(&mut self.last, now)).picos();
        self.events += 1;
        self.digest = self.digest.wrapping_add(scrambled(gap ^ label.rotate_right(16)));
        self.unevenness += u128::from(gap).pow(2);
    }

    pub(super) fn note_skip(&mut self, skipped: Time) {
        self.digest = self.digest.wrapping_add(scrambled(!skipped.picos()));
    }
}

/// A folded multiplication by the golden ratio, so that unequal gaps do not add up alike.
#[inline]
fn scrambled(value: u64) -> u64 {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let product = u128::from(value ^ GOLDEN.rotate_left(32)) * u128::from(GOLDEN);
    product as u64 ^ (product >> 64) as u64
}

/// The events of a long turn or period.
pub(super) const LONG_TURN: u64 = 1000;
