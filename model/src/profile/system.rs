//! The parameters of the calls that go through the operating system.
//!
//! A profile may leave any of them out, and then gets what an H100 under Linux took.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bandwidth, Bytes, Time};

/// Allocating, freeing, pinning and unpinning. Each takes a fixed time, and its bytes at a rate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allocation {
    /// The driver allocates whole pages of this size. Smaller device buffers share them.
    pub page: Bytes,
    /// Allocating or freeing a device buffer in a page that stays mapped.
    pub small: Time,
    /// Allocating device memory.
    pub device: Time,
    /// How fast device memory is allocated.
    pub device_rate: Bandwidth,
    /// Freeing device memory.
    pub device_free: Time,
    /// How fast device memory is freed.
    pub device_free_rate: Bandwidth,
    /// How fast pinned memory is allocated.
    pub pinned_rate: Bandwidth,
    /// How fast pinned memory is freed.
    pub pinned_free_rate: Bandwidth,
    /// Pinning memory, old or new.
    pub pin: Time,
    /// How fast existing memory is pinned.
    pub pin_rate: Bandwidth,
    /// Unpinning memory.
    pub unpin: Time,
    /// How fast memory is unpinned.
    pub unpin_rate: Bandwidth,
    /// The longest that new memory waits to be mapped, behind a copy to the host.
    pub time_slice: Time,
    /// A stream-ordered call for which the pool need not grow.
    pub ordered: Time,
    /// A pool grows and shrinks by steps of this size.
    pub pool_step: Bytes,
    /// Extra for each time that a pool grows or shrinks.
    pub pool_change: Time,
    /// Each step by which a pool grows.
    pub pool_grow: Time,
    /// Each step that a pool gives back, at a synchronisation.
    pub pool_shrink: Time,
    /// What a pool keeps at a synchronisation: `cudaMemPoolAttrReleaseThreshold`.
    pub pool_keeps: Bytes,
}

impl Default for Allocation {
    fn default() -> Self {
        let (micros, giga) =
            (Time::from_micros, |rate| Bandwidth::from_bytes_per_second(1e9 * rate));
        Self {
            page: Bytes::mib(2),
            small: micros(1.7),
            device: micros(45.0),
            device_rate: giga(20_000.0),
            device_free: micros(33.0),
            device_free_rate: giga(3200.0),
            pinned_rate: giga(2.4),
            pinned_free_rate: giga(9.4),
            pin: micros(48.0),
            pin_rate: giga(31.0),
            unpin: micros(36.0),
            unpin_rate: giga(61.0),
            time_slice: micros(1000.0),
            ordered: micros(0.5),
            pool_step: Bytes::mib(32),
            pool_change: micros(15.0),
            pool_grow: micros(32.0),
            pool_shrink: micros(39.0),
            pool_keeps: Bytes::ZERO,
        }
    }
}

/// Host functions in streams. One thread of the driver runs them all, one at a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Callbacks {
    /// What the call costs the thread that makes it.
    pub call: Time,
    /// From the end of the GPU's work until the driver's thread is awake.
    pub wake: Time,
    /// Extra if that thread has been idle for milliseconds.
    pub deep_sleep: Time,
    /// What that thread takes for each function, besides the function's own time.
    pub turnaround: Time,
}

impl Default for Callbacks {
    fn default() -> Self {
        let [call, wake, deep_sleep, turnaround] = [2.2, 30.0, 100.0, 10.0].map(Time::from_micros);
        Self { call, wake, deep_sleep, turnaround }
    }
}
