//! An SM is split between shared memory and L1, and the split can change only while the SM is idle.
//!
//! So a kernel waits for an SM that has room for it, if the blocks there left too little shared
//! memory. Since Ampere every block takes some, and small blocks wait behind large ones.

use super::{
    Gpu,
    occupancy::{Resources, fitting},
};

/// The driver keeps this much of an SM for L1, unless a kernel needs it.
const KEPT_FOR_CACHE: u32 = 96 << 10;
/// For a kernel without shared memory of its own, it leaves room for this many SMs' worth of blocks.
const HEADROOM_WITHOUT_SHARED: u32 = 4;
const HEADROOM: u32 = 2;

/// The shared memory that a kernel wants its SMs to be set to, in bytes.
#[derive(Clone, Copy)]
pub(crate) struct CarveOut {
    /// Enough for as many blocks as fit an SM. No block starts on an SM that is set lower.
    pub(crate) least: u32,
    /// What it sets an idle SM to.
    pub(crate) preferred: u32,
}

impl CarveOut {
    /// For work that neither waits for a setting nor holds another kernel up by one.
    pub(crate) const ANY: Self = Self { least: 0, preferred: u32::MAX };
}

impl Gpu {
    /// The driver's choice is not documented. This follows what CUPTI reports of it on an H100.
    pub(crate) fn carve_out(&self, footprint: Resources) -> CarveOut {
        let ([threads, _, _, shared], whole) = (footprint, self.sm_resources());
        let [threads_per_sm, blocks_per_sm, _, all] = whole;
        let holding = |bytes: u32| {
            let sizes = self.carve_outs.iter().filter_map(|size| u32::try_from(size.get()).ok());
            sizes.filter(|&size| size >= bytes).fold(all, u32::min)
        };
        let blocks = fitting(footprint, whole);
        let with_headroom = if blocks == 1 || 2 * threads >= threads_per_sm {
            blocks
        } else if u64::from(shared) <= self.shared_memory_reserved.get() {
            (HEADROOM_WITHOUT_SHARED * (threads_per_sm / threads)).min(blocks_per_sm)
        } else {
            HEADROOM * blocks
        };
        let least = holding(blocks * shared);
        let wanted = with_headroom.saturating_mul(shared).min(all.saturating_sub(KEPT_FOR_CACHE));
        CarveOut { least, preferred: holding(wanted).max(least) }
    }
}
