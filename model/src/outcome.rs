//! An outcome holds the totals of a run.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Time, json};

/// The times of one simulated run, counted from its first call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Outcome {
    /// When the final synchronisation returned.
    #[serde(rename = "total_us", with = "json::Micros")]
    pub total: Time,
    /// When the last call returned.
    #[serde(rename = "issued_us", with = "json::Micros")]
    pub issued: Time,
    /// When each of the main thread's first 64 `sync` operations returned.
    #[serde(rename = "syncs_us", with = "json::AllMicros")]
    pub syncs: Vec<Time>,
    /// From the start of the first device operation to the end of the last.
    #[serde(rename = "device_span_us", with = "json::Micros")]
    pub device_span: Time,
    /// The copies, kernels, memsets and callbacks that ran.
    pub operations: u64,
}
