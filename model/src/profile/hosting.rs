//! Puts one machine's GPU and link into another machine's host.

use super::Profile;
use crate::ErrorSource;

impl Profile {
    /// This GPU and its links, with the calls, the staging and the allocations of `other`.
    ///
    /// The gaps between launches come along. The driver sets them as much as the GPU does, and few
    /// profiles have measured ones.
    pub fn with_host_of(mut self, other: &Self) -> Self {
        self.host = other.host.clone();
        self.staging = other.staging.clone();
        self.allocation = other.allocation.clone();
        self.callback = other.callback.clone();
        self.copy.inline_setup = other.copy.inline_setup;
        self.copy.inline_write = other.copy.inline_write;
        self.copy.inline_uncached = other.copy.inline_uncached;
        self.link.cache = other.link.cache;
        self.queues.submit_latency = other.queues.submit_latency;
        self.kernel.latency = other.kernel.latency;
        self.kernel.graph_latency = other.kernel.graph_latency;
        self.kernel.graph_startup = other.kernel.graph_startup;
        for part in ErrorSource::ON_THE_HOST {
            self.uncertainty.set(part, other.uncertainty.deviation(part));
        }
        self
    }

    /// Whether its calls and its staging cost what those of `other` do.
    pub fn has_host_of(&self, other: &Self) -> bool {
        self.host == other.host && self.staging == other.staging
    }
}
