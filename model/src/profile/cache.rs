//! The host's cache. A program that is run again finds its data there only if all of it fits.

use super::{Profile, Staging};
use crate::{Bandwidth, Bytes};

impl Profile {
    /// The machine as it is for a program that moves `working_set` of host memory.
    pub(crate) fn warmed(&self, working_set: Bytes) -> Self {
        let mut warmed = self.clone();
        let hits = hit_rate(working_set, self.link.cache);
        warmed.link.d2h_efficiency *= self.link.cached_d2h_gain.powf(hits);
        warmed.link.read_weight *= self.link.cached_read_gain.powf(hits);
        warmed.copy.inline_write = self.staging.reading(self.copy.inline_write, working_set);
        warmed
    }
}

impl Staging {
    /// How fast the host stages the input of a program that moves `working_set` of host memory.
    pub fn h2d(&self, working_set: Bytes) -> Bandwidth {
        self.reading(self.h2d_cached, working_set)
    }

    /// The rate of a copy by the host that runs at `cached` while its source is in the cache.
    fn reading(&self, cached: Bandwidth, working_set: Bytes) -> Bandwidth {
        let hits = hit_rate(working_set, self.cache);
        let seconds_per_byte = hits / cached.bytes_per_second()
            + (1.0 - hits) / self.h2d_uncached.min(cached).bytes_per_second();
        Bandwidth::from_bytes_per_second(1.0 / seconds_per_byte)
    }
}

fn hit_rate(working_set: Bytes, cache: Bytes) -> f64 {
    1.0 / (1.0 + (working_set.get() as f64 / cache.get() as f64).powi(4))
}
