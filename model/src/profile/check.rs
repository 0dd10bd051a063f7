//! Refuses values that no machine has.

use std::{fmt::Display, ops::RangeInclusive};

use super::{Profile, SharedLink};
use crate::{Bandwidth, Bytes, Error, limits};

/// Checks that each field lies in its range, and names the field if not.
macro_rules! within {
    ($profile:ident: $($($section:ident.$field:ident),+ in $range:expr;)+) => {
        $($(in_range(concat!(stringify!($section), ".", stringify!($field)), $profile.$section.$field, $range)?;)+)+
    };
}

impl Profile {
    /// Finds values that no machine has, such as a bandwidth of zero.
    pub fn check(&self) -> Result<(), Error> {
        within! { self:
            gpu.count in 1..=limits::GPUS;
            gpu.sms, gpu.blocks_per_sm in 1..=4096;
            gpu.threads_per_sm in 64..=1 << 16;
            gpu.threads_per_block in 64..=self.gpu.threads_per_sm / 32 * 32;
            gpu.registers_per_sm in 1..=1 << 24;
            gpu.shared_memory_per_sm in Bytes::new(1)..=Bytes::mib(1024);
            gpu.shared_memory_reserved in Bytes::ZERO..=self.gpu.shared_memory_per_sm;
            queues.count in 1..=1 << 16;
            queues.depth, kernel.slots in 1..=1 << 20;
            copy.engines in 0..=64;
            staging.piece, staging.cache, link.cache, link.payload in Bytes::new(1)..=limits::SIZE;
            link.packet_overhead in Bytes::ZERO..=self.link.payload * 16;
            link.generation in 1..=6;
            link.lanes in 1..=128;
            link.h2d_efficiency, link.d2h_efficiency, link.read_weight in 0.001..=100.0;
            link.zero_copy_efficiency, link.engine_share, link.cached_d2h_gain, link.cached_read_gain in 0.001..=100.0;
            host.lock_share, link.read_requests, link.zero_copy_requests in 0.0..=1.0;
            uncertainty.host, uncertainty.latency, uncertainty.link in 0.0..=2.0;
            uncertainty.duplex, uncertainty.staging, uncertainty.residual in 0.0..=2.0;
            gpu.memory_bandwidth, copy.inline_write, copy.inline_bandwidth in rates();
            staging.h2d_cached, staging.h2d_uncached, staging.d2h_first, staging.d2h in rates();
        }
        optional_rate("link.bandwidth", self.link.bandwidth)?;
        optional_rate("link.peer", self.link.peer)?;
        let mut shared = self.shared.iter();
        shared.try_for_each(|(name, link)| {
            shared_link(link).map_err(|error| error.within(&format!("shared.{name}")))
        })
    }
}

fn shared_link(link: &SharedLink) -> Result<(), Error> {
    if link.groups_of.is_some() && link.gpus.is_some() {
        return Err(Error::new("give `groups_of` or `gpus`, not both"));
    }
    if link.lanes.is_none() && link.h2d.or(link.d2h).or(link.both_ways).is_none() {
        return Err(Error::new("a shared link needs `lanes`, `h2d`, `d2h` or `both_ways`"));
    }
    in_range("groups_of", link.groups_of.unwrap_or(1), 1..=limits::GPUS)?;
    in_range("lanes", link.lanes.unwrap_or(1), 1..=1024)?;
    optional_rate("h2d", link.h2d)?;
    optional_rate("d2h", link.d2h)?;
    optional_rate("both_ways", link.both_ways)
}

fn rates() -> RangeInclusive<Bandwidth> {
    Bandwidth::from_bytes_per_second(1e6)..=Bandwidth::from_bytes_per_second(1e18)
}

fn optional_rate(key: &str, rate: Option<Bandwidth>) -> Result<(), Error> {
    rate.map_or(Ok(()), |rate| in_range(key, rate, rates()))
}

fn in_range<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Error> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    Err(Error::new(format!("{value} is out of range; it must be from {least} to {most}")).at(key))
}
