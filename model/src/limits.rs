//! Sets the limits on input. Each lies far above real programs, and turns a mistake into a prompt error.

use crate::{Bytes, Time};

/// The largest TOML document.
pub(crate) const TOML_SIZE: Bytes = Bytes::mib(16);
/// The largest JSON document.
pub(crate) const JSON_SIZE: Bytes = Bytes::mib(256);
/// The most operations written out in one schedule, not counting repetitions.
pub const WRITTEN_OPS: usize = 3_000_000;
/// The most calls that one run makes, counting every repetition.
pub(crate) const CALLS: u64 = 1_000_000_000;
/// The most calls inside one graph, counting every repetition.
pub const GRAPH_CALLS: u64 = 1_000_000;
/// The most calls of a run whose timeline is kept.
pub const TIMELINE_CALLS: u64 = 2_000_000;
/// The most spans of the host and the GPUs in a timeline. A staged copy has some for each piece.
pub(crate) const TIMELINE_SPANS: usize = 8_000_000;
pub(crate) const NESTING: usize = 16;
pub const STREAMS: usize = 65_536;
pub const THREADS: usize = 1_024;
pub const GPUS: u32 = 256;
/// The most ranks of a job, with those whose traces are not given.
pub const RANKS: u32 = 1 << 20;
pub const SIZE: Bytes = Bytes::new(1 << 50);
/// The longest simulated time: 100 days.
pub const TIME: Time = Time::from_nanos(100 * 86_400 * 1_000_000_000);
