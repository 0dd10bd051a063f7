//! Lists the limits of each compute capability, as NVIDIA's `cuda_occupancy.h` and CCCL give them.

use super::{Gpu, usual_carve_outs};
use crate::{Bandwidth, Bytes};

impl Gpu {
    /// One GPU with the limits of a compute capability, such as `(8, 9)`.
    ///
    /// Its memory is a guess. A capability that is not known gets the limits of 9.0.
    pub fn of_compute_capability(model: &str, capability: (u32, u32), sms: u32) -> Self {
        let (threads_per_sm, blocks_per_sm, shared_kib) = match capability {
            (3, 7) => (2048, 16, 112),
            (3, _) => (2048, 16, 48),
            (5, 2) | (6, 1) => (2048, 32, 96),
            (5 | 6, _) => (2048, 32, 64),
            (7, 5) => (1024, 16, 64),
            (7, _) => (2048, 32, 96),
            (8, 0) => (2048, 32, 164),
            (8, 7) => (1536, 16, 164),
            (8, 9) | (12, _) => (1536, 24, 100),
            (8, _) => (1536, 16, 100),
            (10, 1) | (11, _) => (1536, 24, 228),
            _ => (2048, 32, 228),
        };
        let (major, _) = capability;
        let is_before_ampere = (1..8).contains(&major);
        Self {
            model: model.into(),
            count: 1,
            sms,
            threads_per_block: 1024,
            threads_per_sm,
            blocks_per_sm,
            registers_per_sm: if capability == (3, 7) { 131_072 } else { 65_536 },
            registers_per_block: match capability {
                (3, 7) => Some(65_536),
                (3, 2) | (5, 3) | (6, 2) => Some(32_768),
                _ => None,
            },
            register_partitions: if capability == (6, 0) { 2 } else { 4 },
            shared_memory_per_sm: Bytes::kib(shared_kib),
            shared_memory_per_block: (1..7).contains(&major).then_some(Bytes::kib(48)),
            shared_memory_reserved: if is_before_ampere { Bytes::ZERO } else { Bytes::kib(1) },
            shared_memory_unit: Bytes::new(if is_before_ampere { 256 } else { 128 }),
            carve_outs: match capability {
                (1..7, _) => Vec::new(),
                (7, 5) => vec![Bytes::kib(32)],
                _ => usual_carve_outs(),
            },
            memory: Bytes::mib(16_384),
            memory_bandwidth: Bandwidth::from_bytes_per_second(1e12),
            streaming_gain: 1.0,
            clock_mhz: None,
            plain_per_sm: None,
            double_per_sm: None,
            tensor_per_sm: None,
            fp8_per_sm: None,
            double_tensor_per_sm: None,
            cache: None,
            watts: None,
            tensor_half_only: false,
            nvlink: None,
            plain_efficiency: None,
            double_efficiency: None,
            tensor_efficiency: None,
            fp8_efficiency: None,
            plain_burst: None,
            tensor_burst: None,
            fp8_burst: None,
            plain_tile: None,
            fp8_tile: None,
            product_latency: None,
            product_gain: None,
            sm_bandwidth: None,
            attention_efficiency: None,
            attention_latency: None,
            product_error: None,
            attention_error: None,
            collectives: None,
        }
    }
}
