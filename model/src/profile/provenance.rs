//! Where a profile's values come from, and how far they can be trusted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Profile;
use crate::{Bandwidth, Time};

crate::keywords! {
    /// How a profile's values were obtained.
    pub enum SourceKind("source") {
        /// Fitted to measurements of the machine.
        Measured = "measured",
        /// Fitted to figures that others published.
        Published = "published",
        /// Estimated from a data sheet, a trace or a bandwidth test.
        Estimated = "estimated",
        /// Another profile with some values changed.
        Modified = "modified",
    }
}

/// Where a profile's values come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Source {
    /// How they were obtained.
    pub kind: SourceKind,
    /// From what.
    pub note: String,
}

impl Source {
    /// A source of this kind.
    pub fn new(kind: SourceKind, note: impl Into<String>) -> Self {
        Self { kind, note: note.into() }
    }
}

/// Standard deviations of the logarithm of a time. For small values, 0.01 is 1%.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Uncertainty {
    /// Of the cost of host calls.
    pub host: f64,
    /// Of start-ups, launch latencies and hand-offs.
    pub latency: f64,
    /// Of the time that bytes spend on a link in one direction.
    pub link: f64,
    /// Of the slowdown when both directions are in use.
    pub duplex: f64,
    /// Of the host's staging of pageable memory.
    pub staging: f64,
    /// Of the total, whatever it consists of.
    pub residual: f64,
}

/// A part of the machine whose parameters err together.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subsystem {
    Host,
    Latency,
    Link,
    Duplex,
    Staging,
}

impl Subsystem {
    pub const ALL: [Self; 5] = [Self::Host, Self::Latency, Self::Link, Self::Duplex, Self::Staging];
}

impl Uncertainty {
    #[doc(hidden)]
    pub fn of(&mut self, subsystem: Subsystem) -> &mut f64 {
        match subsystem {
            Subsystem::Host => &mut self.host,
            Subsystem::Latency => &mut self.latency,
            Subsystem::Link => &mut self.link,
            Subsystem::Duplex => &mut self.duplex,
            Subsystem::Staging => &mut self.staging,
        }
    }
}

impl Profile {
    /// The same machine with one part taking `factor` times as long.
    #[doc(hidden)]
    #[must_use]
    pub fn slowed(&self, subsystem: Subsystem, factor: f64) -> Self {
        let mut slowed = self.clone();
        let Self { host, queues, copy, staging, kernel, link, shared, .. } = &mut slowed;
        let (times, rates): (Vec<&mut Time>, Vec<&mut Bandwidth>) = match subsystem {
            Subsystem::Host => (
                vec![
                    &mut host.copy,
                    &mut host.kernel,
                    &mut host.argument,
                    &mut host.device_copy,
                    &mut host.record,
                    &mut host.record_after_work,
                    &mut host.wait,
                    &mut host.sync,
                    &mut host.graph,
                    &mut host.graph_copy,
                    &mut host.engine_change,
                    &mut host.engine_return,
                    &mut copy.inline_setup,
                ],
                vec![&mut copy.inline_write],
            ),
            Subsystem::Latency => (
                vec![
                    &mut queues.submit_latency,
                    &mut queues.kernel_handoff,
                    &mut queues.copy_handoff,
                    &mut copy.h2d_startup,
                    &mut copy.d2h_startup,
                    &mut copy.semaphore,
                    &mut copy.stream_switch,
                    &mut copy.inline_startup,
                    &mut copy.inline_flush,
                    &mut kernel.latency,
                    &mut kernel.graph_latency,
                    &mut kernel.graph_startup,
                    &mut link.loaded_delay,
                ],
                vec![],
            ),
            Subsystem::Link => {
                link.h2d_efficiency /= factor;
                link.d2h_efficiency /= factor;
                let limits =
                    shared.values_mut().flat_map(|s| [&mut s.h2d, &mut s.d2h, &mut s.both_ways]);
                (vec![], limits.chain([&mut link.peer]).flatten().collect())
            }
            Subsystem::Duplex => {
                link.read_weight /= factor;
                (vec![], vec![])
            }
            Subsystem::Staging => (
                vec![&mut staging.setup],
                vec![
                    &mut staging.h2d_cached,
                    &mut staging.h2d_uncached,
                    &mut staging.d2h_first,
                    &mut staging.d2h,
                ],
            ),
        };
        times.into_iter().for_each(|time| *time = time.scaled(factor));
        rates.into_iter().for_each(|rate| *rate = rate.scaled(1.0 / factor));
        slowed
    }
}
