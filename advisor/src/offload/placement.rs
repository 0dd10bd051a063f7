//! A placement is a plan for a model's weights, with its predicted time.

use std::fmt;

use lanecast_model::{Bytes, Interval, Time, json, keywords};
use schemars::JsonSchema;
use serde::Serialize;

keywords! {
    /// What keeps a pass from being faster.
    pub enum Bound as "bound" {
        /// The link copies nearly all the time.
        Link,
        /// The GPU computes nearly all the time.
        Gpu,
        /// The host issues work nearly all the time.
        Host,
        /// The link waits for a free buffer, and the GPU then waits for the link.
        Buffers,
    }
}

/// Which layers stay on the GPU, and through how many buffers the others stream.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Placement {
    /// Their numbers. Layers with no weights are left out.
    pub resident: Vec<usize>,
    pub buffers: u32,
    /// The size of each, which is that of the largest layer that streams.
    #[serde(with = "json::ByteCount")]
    pub buffer_bytes: Bytes,
    /// The time of one of many passes.
    #[serde(rename = "pass_us", with = "json::Micros")]
    pub pass: Time,
    #[serde(flatten)]
    pub interval: Interval,
    /// The activations, the resident layers and the buffers.
    #[serde(with = "json::ByteCount")]
    pub device_bytes: Bytes,
    /// The layers that stream, on the host.
    #[serde(with = "json::ByteCount")]
    pub pinned_bytes: Bytes,
    /// What crosses the link in each pass.
    #[serde(with = "json::ByteCount")]
    pub streamed_bytes: Bytes,
    pub bound: Bound,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.buffers {
            0 => f.write_str("all resident"),
            1 => write!(f, "{} resident, 1 buffer", self.resident.len()),
            buffers => write!(f, "{} resident, {buffers} buffers", self.resident.len()),
        }
    }
}
