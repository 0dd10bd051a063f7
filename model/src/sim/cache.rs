//! The host's cache. A program that is run again finds its data there only if all of it fits.

use crate::{Bandwidth, Bytes, Direction, Link, Op, Profile, Schedule};

/// The rates that depend on how much host memory a program touches.
pub(super) struct CachedRates {
    pub(super) link: Link,
    pub(super) staging: Bandwidth,
}

impl CachedRates {
    pub(super) fn of(schedule: &Schedule, profile: &Profile) -> Self {
        let working_set: f64 = schedule.thread_ops().map(|ops| host_bytes(ops)).sum();
        let hit_rate = |cache: Bytes| 1.0 / (1.0 + (working_set / cache.get() as f64).powi(4));
        let mut link = profile.link.clone();
        let hits = hit_rate(link.cache);
        link.d2h_efficiency *= link.cached_d2h_gain.powf(hits);
        link.read_weight *= link.cached_read_gain.powf(hits);

        let staging = &profile.staging;
        let hits = hit_rate(staging.cache);
        let seconds_per_byte = hits / staging.h2d_cached.bytes_per_second()
            + (1.0 - hits) / staging.h2d_uncached.bytes_per_second();
        Self { link, staging: Bandwidth::from_bytes_per_second(1.0 / seconds_per_byte) }
    }
}

/// The host memory that `ops` move, counting every repetition.
fn host_bytes(ops: &[Op]) -> f64 {
    let of_one = |op: &Op| match op {
        Op::Copy(copy) if copy.direction != Direction::DeviceToDevice => copy.bytes.get() as f64,
        Op::Kernel(kernel) => (kernel.host_read + kernel.host_write).get() as f64,
        Op::Repeat { count, ops } => *count as f64 * host_bytes(ops),
        _ => host_bytes(op.body()),
    };
    ops.iter().map(of_one).sum()
}
