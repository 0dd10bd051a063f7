//! The size of a GPU, and how many blocks of a kernel fit on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bandwidth, Bytes, Kernel};

const WARP: u64 = 32;
/// An SM hands out registers to each warp in units of this many.
const REGISTER_UNIT: u64 = 256;

/// The GPUs of a machine, which are all alike.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Gpu {
    /// The product name, as the driver reports it.
    pub model: String,
    /// How many the machine has.
    pub count: u32,
    /// Streaming multiprocessors on each.
    pub sms: u32,
    /// The most threads in one block.
    pub threads_per_block: u32,
    /// The most threads on one SM.
    pub threads_per_sm: u32,
    /// The most blocks on one SM.
    pub blocks_per_sm: u32,
    /// Registers on one SM.
    pub registers_per_sm: u32,
    /// Shared memory on one SM.
    pub shared_memory_per_sm: Bytes,
    /// Shared memory that the system takes for each block.
    pub shared_memory_reserved: Bytes,
    /// The size of device memory.
    pub memory: Bytes,
    /// The bandwidth of device memory that all kernels share, reads plus writes.
    pub memory_bandwidth: Bandwidth,
}

/// Amounts of what an SM has to give: threads, blocks, registers and shared memory.
pub(crate) type Resources = [u32; 4];

impl Gpu {
    /// One GPU with what is usual for its major compute capability, to be corrected from there.
    pub fn of_capability(model: &str, major: u32, sms: u32) -> Self {
        Self {
            model: model.into(),
            count: 1,
            sms,
            threads_per_block: 1024,
            threads_per_sm: 2048,
            blocks_per_sm: if major >= 5 { 32 } else { 16 },
            registers_per_sm: 65_536,
            shared_memory_per_sm: Bytes::kib(96),
            shared_memory_reserved: Bytes::kib((major >= 8).into()),
            memory: Bytes::mib(16_384),
            memory_bandwidth: Bandwidth::from_bytes_per_second(1e12),
        }
    }

    /// The blocks of `kernel` that fit on one SM, or the reason that none does.
    pub fn blocks_per_sm_of(&self, kernel: &Kernel) -> Result<u32, String> {
        Ok(fitting(self.footprint(kernel)?, self.sm_resources()))
    }

    /// The blocks and the threads in each of a grid that fills the GPU in one wave.
    pub fn full_grid(&self) -> (u64, u32) {
        let per_sm = self.threads_per_sm.div_ceil(self.threads_per_block);
        let threads = self.threads_per_sm / per_sm / WARP as u32 * WARP as u32;
        (u64::from(self.sms) * u64::from(per_sm), threads)
    }

    pub(crate) fn sm_resources(&self) -> Resources {
        let shared = u32::try_from(self.shared_memory_per_sm.get()).unwrap_or(u32::MAX);
        [self.threads_per_sm, self.blocks_per_sm, self.registers_per_sm, shared]
    }

    /// What one block of `kernel` takes from an SM.
    pub(crate) fn footprint(&self, kernel: &Kernel) -> Result<Resources, String> {
        let (_, threads) = kernel.work.shape().unwrap_or_else(|| self.full_grid());
        let too_large = |what: String| Err(format!("a block is too large for the GPU: {what}"));
        if threads > self.threads_per_block {
            return too_large(format!("{threads} threads, of at most {}", self.threads_per_block));
        }
        let warps = u64::from(threads).div_ceil(WARP);
        let registers =
            warps * (u64::from(kernel.registers) * WARP).next_multiple_of(REGISTER_UNIT);
        if registers > u64::from(self.registers_per_sm) {
            return too_large(format!("{registers} registers, of {}", self.registers_per_sm));
        }
        let shared = kernel.shared_memory + self.shared_memory_reserved;
        if shared > self.shared_memory_per_sm {
            let most = self.shared_memory_per_sm - self.shared_memory_reserved;
            return too_large(format!("{} of shared memory, of {most}", kernel.shared_memory));
        }
        Ok([(warps * WARP) as u32, 1, registers as u32, shared.get() as u32])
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
