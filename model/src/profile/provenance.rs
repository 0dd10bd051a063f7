//! Where a profile's values come from, and how far they can be trusted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

crate::keywords! {
    /// How a profile's values were obtained.
    pub enum SourceKind as "source" {
        /// Fitted to measurements of the machine.
        Measured,
        /// Fitted to figures that others published.
        Published,
        /// Estimated from a data sheet, a trace or a bandwidth test.
        Estimated,
        /// Another profile with some values changed.
        Modified,
    }
}

/// Where a profile's values come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// How they were obtained.
    pub kind: SourceKind,
    /// From what.
    pub note: String,
    /// Parameters such as `gpu.sms`, or whole sections, that are only guessed. No finding rests on one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guessed: Vec<String>,
}

impl Source {
    /// A source of this kind.
    pub fn new(kind: SourceKind, note: impl Into<String>) -> Self {
        Self { kind, note: note.into(), guessed: Vec::new() }
    }

    /// Whether this parameter or section is only guessed.
    pub fn guesses(&self, key: &str) -> bool {
        self.guessed.iter().any(|guessed| guessed == key)
    }

    /// Whether the GPU itself is a guess: a source that tells which it is also tells its size.
    pub fn guesses_gpu(&self) -> bool {
        self.guesses("gpu.sms")
    }
}

/// Standard deviations of the logarithm of a time. For small values, 0.01 is 1%.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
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
    /// Of the cost of allocating, of pinning and of callbacks.
    #[serde(default = "usual_system")]
    pub system: f64,
    /// Of `kernel.crowding`: how much a full GPU slows a small real kernel.
    #[serde(default = "usual_crowding")]
    pub crowding: f64,
    /// Of the time of all real kernels while they compete for a GPU.
    #[serde(default = "usual_contention")]
    pub contention: f64,
    /// Of the total, whatever it consists of.
    pub residual: f64,
}

fn usual_system() -> f64 {
    0.35
}

/// It depends on what the kernels are bound by, which neither a trace nor a sample tells.
fn usual_crowding() -> f64 {
    1.0
}

fn usual_contention() -> f64 {
    0.11
}
