//! Works out what a kernel takes on a GPU from what it computes.
//!
//! A kernel has a latency, and then waits for the slower of its SMs and memory, or somewhat longer where
//! the two are close. [`product`], [`convolution`], [`attention`] and [`looping`] each say what those
//! parts are. How much the cache holds and whether the power limit has set in depend on the [`job`] around
//! it. The constants hold for all GPUs, and what differs between GPUs is a [`Figure`] of the profile.

mod attention;
mod convolution;
mod errors;
mod job;
mod looping;
mod product;
mod rule;
mod spread;
mod units;

pub use job::Load;
pub use rule::Ruling;
pub(crate) use spread::Spread;

use self::{errors::Errors, units::Units};
use crate::{Figure, Gpu, Kernel, Precision, Shape};

/// Benchmarks and models alike pass much else through the cache between two uses of an operand. One stays
/// there if it takes less than about this share.
const CACHE_SHARE: f64 = 0.125;

/// The microseconds of a kernel that has the GPU to itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cost {
    /// On a GPU that has been at rest.
    pub burst: f64,
    /// Once it has run so often that the power limit has lowered the clock.
    pub sustained: f64,
}

impl Cost {
    /// That of work which the power limit does not slow.
    pub fn steady(time: f64) -> Self {
        Self { burst: time, sustained: time }
    }

    fn after(self, latency: f64) -> Self {
        Self { burst: latency + self.burst, sustained: latency + self.sustained }
    }

    /// Its time when the clock has fallen by this share of the way.
    pub fn when(self, throttled: f64) -> f64 {
        self.burst + throttled * (self.sustained - self.burst)
    }
}

/// What kernels cost on one GPU, in one job. Rates are for a microsecond.
#[derive(Debug, Clone, PartialEq)]
pub struct Costs {
    sms: f64,
    units: Units,
    /// The instructions that one SM issues, counted by thread.
    instructions: f64,
    /// The bytes that elementwise kernels move to and from memory.
    streaming: f64,
    /// The same for products and attention.
    memory: f64,
    /// The bytes that one SM gets from the cache.
    feed: f64,
    cache: f64,
    product_latency: f64,
    attention_latency: f64,
    attention_efficiency: f64,
    errors: Errors,
    /// The bytes of the job's weights, which all pass through the cache before one is used again.
    weights: f64,
    /// How far the job makes the clock fall, from 0 to 1.
    throttled: f64,
}

impl Costs {
    /// For a long job with many weights. None if the profile gives no rate of arithmetic.
    pub fn on(gpu: &Gpu) -> Option<Self> {
        Self::by(Ruling::for_gpu(gpu))
    }

    /// The same, with the figures that `ruling` gives.
    pub fn by(ruling: Ruling) -> Option<Self> {
        let gpu = ruling.gpu();
        let streaming = gpu.streaming_bandwidth().bytes_per_second() / 1e6;
        Some(Self {
            sms: f64::from(gpu.sms),
            units: Units::of(&ruling)?,
            instructions: gpu.issued_per_sm()? / 2e6,
            streaming,
            memory: streaming * ruling.value(Figure::ProductGain),
            feed: ruling.value(Figure::SmBandwidth) / 1e6,
            cache: gpu.cache.map_or(0.0, |cache| cache.get() as f64),
            product_latency: ruling.value(Figure::ProductLatency),
            attention_latency: ruling.value(Figure::AttentionLatency),
            attention_efficiency: ruling.value(Figure::AttentionEfficiency),
            errors: Errors::of(gpu),
            weights: f64::INFINITY,
            throttled: 1.0,
        })
    }

    /// The microseconds of a kernel of this `shape`. A precision that the GPU lacks gives way to the
    /// nearest that it has.
    pub fn time(&self, shape: &Shape) -> f64 {
        self.of_shape(shape).when(self.throttled)
    }

    pub fn of_shape(&self, shape: &Shape) -> Cost {
        match shape {
            Shape::Product(product) => self.product(product),
            Shape::Attention(attention) => Cost::steady(self.attention(attention)),
            Shape::Convolution(convolution) => self.convolution(convolution),
        }
    }

    fn of_kernel(&self, kernel: &Kernel) -> Cost {
        match &kernel.shape {
            Some(shape) => self.of_shape(shape),
            None => Cost::steady(self.looping(kernel)),
        }
    }

    /// The microseconds that no kernel can beat: its operations at the peak rate, and the bytes that
    /// the cache cannot hold at the best rate of memory.
    pub(crate) fn least(&self, operations: f64, precision: Precision, bytes: f64) -> f64 {
        let arithmetic = operations / (self.sms * self.units.nearest(precision).peak);
        arithmetic.max((bytes - self.cache) / self.streaming.max(self.memory))
    }

    /// The share of an operand that is still in the cache, if `bytes` compete for it.
    fn cached(&self, bytes: f64) -> f64 {
        fitting(bytes, self.cache * CACHE_SHARE)
    }
}

/// Falls from 1 to 0 as `bytes` outgrow `room`.
fn fitting(bytes: f64, room: f64) -> f64 {
    1.0 / (1.0 + (bytes / room).powi(4))
}

/// The time of two parts that run side by side. Equal ones take 26% longer than either.
fn overlapped(first: f64, second: f64) -> f64 {
    (first.powi(3) + second.powi(3)).cbrt()
}
