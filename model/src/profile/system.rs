//! Defines the parameters of the calls that go through the operating system.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bandwidth, Bytes, Time};

/// Allocating, freeing, pinning and unpinning. Each takes a fixed time, and its bytes at a rate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allocation {
    /// The driver allocates whole pages of this size. Smaller buffers share them.
    pub page: Bytes,
    /// Allocating or freeing a buffer in a page that stays mapped.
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
    /// Pinning existing memory.
    pub pin: Time,
    /// How fast existing memory is pinned.
    pub pin_rate: Bandwidth,
    /// Unpinning memory.
    pub unpin: Time,
    /// How fast memory is unpinned.
    pub unpin_rate: Bandwidth,
    /// Extra for such a call once others have driven its code and data out of the host's caches.
    pub cold: Time,
    /// The share by which such a call is then slower as a whole.
    pub cold_share: f64,
    /// The time in such calls and in copies that does so.
    pub eviction: Time,
    /// The longest that new memory waits to be mapped, behind a copy to the host.
    pub time_slice: Time,
    /// How fast the engine for input wipes device memory that was freed. Copies wait for it, by slices.
    pub scrub_rate: Bandwidth,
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

impl Allocation {
    /// The time of a call that takes `warm` at best, once `evicting` has gone by in other such work.
    pub(crate) fn after(&self, evicting: Time, warm: Time) -> Time {
        let lost = if evicting < self.eviction { evicting.ratio(self.eviction) } else { 1.0 };
        warm + (self.cold + warm.scaled(self.cold_share)).scaled(lost)
    }

    /// What pinning existing memory takes at best.
    pub(crate) fn pinning(&self, bytes: Bytes) -> Time {
        self.pin + bytes / self.pin_rate
    }

    pub(crate) fn unpinning(&self, bytes: Bytes) -> Time {
        self.unpin + bytes / self.unpin_rate
    }

    /// What it takes a program to pin `bytes` and to unpin them again.
    pub fn pinning_for_once(&self, bytes: Bytes) -> Time {
        let calls = [self.pinning(bytes), self.unpinning(bytes)];
        let both: Time = calls.into_iter().sum();
        calls.into_iter().map(|warm| self.after(both, warm)).sum()
    }
}

/// Host functions in streams. One thread of the driver runs them all, one at a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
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
