//! The host's cache. A program that is run again finds its data there only if all of it fits.

use super::{Link, Staging};
use crate::{Bandwidth, Bytes};

impl Link {
    /// The link as it is for a program that moves `working_set` of host memory.
    pub(crate) fn warmed(&self, working_set: Bytes) -> Self {
        let hits = hit_rate(working_set, self.cache);
        Self {
            d2h_efficiency: self.d2h_efficiency * self.cached_d2h_gain.powf(hits),
            read_weight: self.read_weight * self.cached_read_gain.powf(hits),
            ..*self
        }
    }
}

impl Staging {
    /// How fast the host stages the input of a program that moves `working_set` of host memory.
    pub fn h2d(&self, working_set: Bytes) -> Bandwidth {
        let hits = hit_rate(working_set, self.cache);
        let seconds_per_byte = hits / self.h2d_cached.bytes_per_second()
            + (1.0 - hits) / self.h2d_uncached.bytes_per_second();
        Bandwidth::from_bytes_per_second(1.0 / seconds_per_byte)
    }
}

fn hit_rate(working_set: Bytes, cache: Bytes) -> f64 {
    1.0 / (1.0 + (working_set.get() as f64 / cache.get() as f64).powi(4))
}
