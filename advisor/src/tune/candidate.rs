//! A candidate is a plan with its predicted time.

use super::plan::Plan;
use lanecast_model::{Bytes, Interval, Time, json};
use schemars::JsonSchema;
use serde::Serialize;

/// Choices this close to the best are reported as good.
pub(super) const GOOD: f64 = 1.05;

/// One way to run a pipeline, with its predicted time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Candidate {
    #[serde(flatten)]
    pub plan: Plan,
    #[serde(rename = "total_us", with = "json::Micros")]
    pub total: Time,
    /// Where its measured time is expected: as far either side as for the curve's point with as
    /// many chunks.
    #[serde(flatten)]
    pub interval: Interval,
    /// The memory that it needs on each GPU.
    #[serde(with = "json::ByteCount")]
    pub device_bytes: Bytes,
    /// The pinned host memory that it needs.
    #[serde(with = "json::ByteCount")]
    pub pinned_bytes: Bytes,
    /// Its time on a real GPU, if someone has filled that in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_us: Option<f64>,
}
