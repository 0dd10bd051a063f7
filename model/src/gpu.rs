//! Describes the size and the parts of a GPU, and how many blocks of a kernel fit on it.

mod capability;
mod carve_out;
mod collectives;
mod figure;
mod occupancy;

pub(crate) use carve_out::CarveOut;
pub use collectives::Collectives;
pub use figure::Figure;
pub(crate) use occupancy::{Resources, fitting};

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bandwidth, Bytes, FlopRate, Time, document::is_default};

/// The GPUs of a machine, which are all alike.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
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
    /// The most registers in one block, if that is less than an SM has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registers_per_block: Option<u32>,
    /// The equal parts of an SM's registers. Each warp takes all of its own from one part.
    #[serde(default = "usual_partitions")]
    pub register_partitions: u32,
    /// Shared memory on one SM.
    pub shared_memory_per_sm: Bytes,
    /// The most shared memory that one block may ask for, if that is less than an SM has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_memory_per_block: Option<Bytes>,
    /// Shared memory that the system takes for each block.
    pub shared_memory_reserved: Bytes,
    /// A block's shared memory is rounded up to a multiple of this.
    #[serde(default = "usual_unit")]
    pub shared_memory_unit: Bytes,
    /// The lesser sizes to which an idle SM can set its shared memory, leaving the rest to L1.
    #[serde(default = "usual_carve_outs")]
    pub carve_outs: Vec<Bytes>,
    /// The size of device memory.
    pub memory: Bytes,
    /// The bandwidth of device memory that all kernels share, reads plus writes.
    pub memory_bandwidth: Bandwidth,
    /// What a library's elementwise kernels reach, as a multiple of `memory_bandwidth`.
    #[serde(default = "one")]
    pub streaming_gain: f64,
    /// The SMs' boost clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_mhz: Option<u32>,
    /// One SM's peak rate in single precision, without tensor cores. Without it or the clock, what is left
    /// out is that of the built-in GPU that is most like this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_per_sm: Option<FlopRate>,
    /// The same in double precision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub double_per_sm: Option<FlopRate>,
    /// The peak rate of one SM's tensor cores, if it has any: dense, on 16 bits, summed in 32.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tensor_per_sm: Option<FlopRate>,
    /// The same on 8 bits, or 0 if they lack FP8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fp8_per_sm: Option<FlopRate>,
    /// The same in double precision, or 0 if they lack that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub double_tensor_per_sm: Option<FlopRate>,
    /// The size of the L2 cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<Bytes>,
    /// The power limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watts: Option<u32>,
    /// What a collective reaches each way over the NVLink that such a GPU comes with. It counts where
    /// the profile has no `link.peer`. Left out, it follows from `model`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nvlink: Option<Bandwidth>,
    /// Whether the tensor cores lack BF16 and TF32, as they do before Ampere.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tensor_half_only: bool,
    /// The share of `plain_per_sm` that a large product sustains under the power limit. This figure and
    /// those below it follow from the GPUs that have been measured, if they are left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_efficiency: Option<f64>,
    /// The same in double precision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub double_efficiency: Option<f64>,
    /// The same for `tensor_per_sm`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tensor_efficiency: Option<f64>,
    /// The same for `fp8_per_sm`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fp8_efficiency: Option<f64>,
    /// The share of `plain_per_sm` that a product reaches before the power limit sets in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_burst: Option<f64>,
    /// The same for `tensor_per_sm`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tensor_burst: Option<f64>,
    /// The same for `fp8_per_sm`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fp8_burst: Option<f64>,
    /// The shortest side that the tiles of FP32 products come in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_tile: Option<u32>,
    /// The same for FP8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fp8_tile: Option<u32>,
    /// The time of the smallest product.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product_latency: Option<Time>,
    /// The bandwidth that products and attention reach, as a multiple of the elementwise kernels'.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product_gain: Option<f64>,
    /// The rate at which one SM is fed from the cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sm_bandwidth: Option<Bandwidth>,
    /// The share of the peak rate that the products inside fused attention sustain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attention_efficiency: Option<f64>,
    /// The time of the smallest fused attention.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attention_latency: Option<Time>,
    /// The standard deviation of the logarithm of a product's error, where its efficiency is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product_error: Option<f64>,
    /// The same for attention.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attention_error: Option<f64>,
    /// How collectives fare in its server. Left out, they follow from `model`, or else are the usual ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collectives: Option<Collectives>,
}

impl Gpu {
    /// The bandwidth that a library's elementwise kernels reach.
    pub fn streaming_bandwidth(&self) -> Bandwidth {
        self.memory_bandwidth.scaled(self.streaming_gain)
    }
}

fn one() -> f64 {
    1.0
}

fn usual_partitions() -> u32 {
    4
}

fn usual_unit() -> Bytes {
    Bytes::new(128)
}

fn usual_carve_outs() -> Vec<Bytes> {
    [8, 16, 32, 64, 100, 132, 164, 196].map(Bytes::kib).into()
}

/// The part of a GPU that carries out an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    /// A copy engine, counted from 0.
    CopyEngine(u32),
    /// The command processor, for copies and memsets that travel in the command stream.
    CommandStream,
    Sms,
    /// The driver's thread that runs the host functions of all streams, on all GPUs.
    Callbacks,
    /// No known part: a trace shows only that a stream was held up.
    Unexplained,
}

impl Unit {
    /// The unit whose queues lead here. Inline data sits between the kernels' commands.
    #[inline]
    pub(crate) fn fed_with(self) -> Self {
        if self == Self::CommandStream { Self::Sms } else { self }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CopyEngine(engine) => write!(f, "copy engine {engine}"),
            Self::CommandStream => f.write_str("command stream"),
            Self::Sms => f.write_str("SMs"),
            Self::Callbacks => f.write_str("callbacks"),
            Self::Unexplained => f.write_str("unexplained"),
        }
    }
}
