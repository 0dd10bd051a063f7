//! A timed run gives these times.

use lanecast_model::{Site, Time};

/// One timed run, on the host's clock and counted from the first call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    /// When the final synchronisation returned.
    pub total: Time,
    /// When the last call returned.
    pub issued: Time,
    /// When each of the main thread's first 64 `sync` operations returned.
    pub syncs: Vec<Time>,
}

/// When one operation ran, on the GPU's clock and counted from the earliest start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OpTime {
    /// The operation's place in the schedule.
    pub site: Site,
    /// When its stream reached it. It may then have waited for an engine or for SMs.
    pub start: Time,
    pub end: Time,
}
