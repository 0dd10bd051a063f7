//! A wave is a set of blocks that end together.
//!
//! Kernels that compete leave each other ever smaller gaps, until each block ends at a time of its
//! own. By then the SMs are kept full whichever block ends when. So a kernel that has come to many
//! waves joins those that end nearest each other, and the kernels that take over its room do too.

use super::sms::{Freeing, Placement, overlay};
use crate::{Time, sim::ids::LaunchId};

/// A kernel's waves are followed one by one up to this number.
const MOST_WAVES: usize = 48;
/// How many it keeps once they have been joined.
const JOINED_WAVES: usize = 3;

pub(super) struct Wave {
    pub(super) launch: LaunchId,
    pub(super) blocks: u64,
    pub(super) placement: Placement,
    pub(super) end: Time,
    /// The time of the event that counts. Others for this wave are out of date.
    pub(super) alarm: Option<Time>,
    /// How it leaves its room to the next blocks.
    pub(super) freeing: Freeing,
}

impl Wave {
    /// Takes over the blocks of a `later` wave. Gives the end at which they hold the SMs as long in all.
    pub(super) fn take_in(&mut self, later: &mut Self) -> Time {
        later.alarm = None;
        self.freeing = Freeing::Piecemeal;
        self.blocks += later.blocks;
        self.placement = overlay(&self.placement, &later.placement);
        self.end + (later.end - self.end).scaled(later.blocks as f64 / self.blocks as f64)
    }
}

/// How many waves a kernel may have after it has taken room that came free in this way.
pub(super) fn most_waves(freeing: Freeing) -> usize {
    match freeing {
        Freeing::AtOnce => MOST_WAVES,
        Freeing::Piecemeal => JOINED_WAVES,
    }
}

/// Of `waves` in order of their ends, the one whose joining with the next moves the blocks least.
pub(super) fn nearest_pair<'w>(waves: impl Iterator<Item = &'w Wave> + Clone) -> usize {
    // Ward's criterion: the sum of the squares of what each block is moved by.
    let moved = |(earlier, later): (&Wave, &Wave)| {
        let [first, second] = [earlier.blocks as f64, later.blocks as f64];
        (later.end - earlier.end).as_f64().powi(2) * first * second / (first + second)
    };
    let all = waves.clone().zip(waves.skip(1)).map(moved).enumerate();
    all.min_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(0, |(index, _)| index)
}
