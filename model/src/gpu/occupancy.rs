//! Works out what a block takes from an SM. `tests/occupancy.rs` checks this against `cuda_occupancy.h`.

use super::Gpu;
use crate::{Bytes, Kernel};

const WARP: u32 = 32;
/// An SM hands out registers to each warp in units of this many.
const REGISTER_UNIT: u32 = 256;
const MOST_REGISTERS_PER_THREAD: u32 = 256;
/// A launch is checked as though the registers had this many parts, even where they have two.
const CHECKED_PARTITIONS: u32 = 4;

/// Amounts of what an SM has to give: threads, blocks, registers and shared memory.
pub(crate) type Resources = [u32; 4];

impl Gpu {
    /// The blocks of `kernel` that fit on one SM, or the reason that none does.
    pub fn blocks_per_sm_of(&self, kernel: &Kernel) -> Result<u32, String> {
        Ok(fitting(self.footprint(kernel)?, self.sm_resources()))
    }

    /// The blocks and the threads in each of a grid that fills the GPU in one wave.
    pub fn full_grid(&self) -> (u64, u32) {
        let per_sm = self.threads_per_sm.div_ceil(self.threads_per_block);
        let threads = self.threads_per_sm / per_sm / WARP * WARP;
        (u64::from(self.sms) * u64::from(per_sm), threads)
    }

    pub(crate) fn sm_resources(&self) -> Resources {
        let shared = u32::try_from(self.shared_memory_per_sm.get()).unwrap_or(u32::MAX);
        [self.threads_per_sm, self.blocks_per_sm, self.registers_per_sm, shared]
    }

    /// What one block of `kernel` takes from an SM.
    pub(crate) fn footprint(&self, kernel: &Kernel) -> Result<Resources, String> {
        let (_, threads) = kernel.work.grid().unwrap_or_else(|| self.full_grid());
        let too_large = |what: String| format!("a block is too large for the GPU: {what}");
        if threads > self.threads_per_block {
            let most = self.threads_per_block;
            return Err(too_large(format!("{threads} threads, of at most {most}")));
        }
        let warps = threads.div_ceil(WARP);
        let registers = self.registers_of_block(warps, kernel.registers).map_err(too_large)?;
        let shared = self.shared_memory_of_block(kernel.shared_memory).map_err(too_large)?;
        Ok([warps * WARP, 1, registers, shared])
    }

    /// A block's registers, with its share of those that are left over in each partition.
    fn registers_of_block(&self, warps: u32, per_thread: u32) -> Result<u32, String> {
        if per_thread == 0 {
            return Ok(0);
        }
        if per_thread > MOST_REGISTERS_PER_THREAD {
            return Err(format!(
                "{per_thread} registers a thread, of at most {MOST_REGISTERS_PER_THREAD}"
            ));
        }
        let (all, partitions) = (self.registers_per_sm, self.register_partitions.max(1));
        let per_warp = (per_thread * WARP).next_multiple_of(REGISTER_UNIT);
        let checked = u64::from(warps).next_multiple_of(partitions.max(CHECKED_PARTITIONS).into())
            * u64::from(per_warp);
        let most = self.registers_per_block.unwrap_or(all).min(all);
        if checked > most.into() {
            return Err(format!("{checked} registers, of {most}"));
        }
        let blocks = all / partitions / per_warp * partitions / warps.max(1);
        Ok((warps * per_warp).max(all / (blocks + 1) + 1))
    }

    fn shared_memory_of_block(&self, asked: Bytes) -> Result<u32, String> {
        let (all, reserved) = (self.shared_memory_per_sm, self.shared_memory_reserved);
        let most = self.shared_memory_per_block.unwrap_or(all).min(all - reserved);
        if asked > most {
            return Err(format!("{asked} of shared memory, of {most}"));
        }
        let rounded =
            (asked + reserved).get().next_multiple_of(self.shared_memory_unit.get().max(1));
        Ok(rounded.min(all.get()) as u32)
    }
}

/// How many blocks with this footprint fit into `free`.
#[inline]
pub(crate) fn fitting(footprint: Resources, free: Resources) -> u32 {
    if (0..4).any(|i| free[i] < footprint[i]) {
        return 0;
    }
    (0..4).filter_map(|i| free[i].checked_div(footprint[i])).min().unwrap_or(0)
}
