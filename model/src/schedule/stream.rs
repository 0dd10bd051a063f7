//! A schedule names its streams by number, and declares those that need more than the defaults.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::is_default;

/// The number of a stream. Stream 0 is the legacy default stream.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema
)]
pub struct StreamId(pub u32);

impl StreamId {
    /// The legacy default stream, which waits for all blocking streams and makes them wait.
    pub const DEFAULT: Self = Self(0);
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How a stream was created.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// The number by which operations name the stream.
    pub id: StreamId,
    /// A lower number is more urgent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Whether the stream ignores the legacy default stream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub non_blocking: bool,
    /// The GPU that runs the stream's work, counted from 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub device: u32,
    /// Its number in the trace that it comes from, if that is another. Reports show this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_as: Option<u32>,
}

impl Stream {
    /// A blocking stream of normal priority on the first GPU.
    pub fn new(id: u32) -> Self {
        Self { id: StreamId(id), priority: 0, non_blocking: false, device: 0, recorded_as: None }
    }

    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    pub fn non_blocking(self) -> Self {
        Self { non_blocking: true, ..self }
    }

    pub fn on_device(self, device: u32) -> Self {
        Self { device, ..self }
    }
}
