//! A profile says where its values come from, and which of them are only guessed.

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
#[schemars(rename = "Provenance")]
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
    pub fn add_guess(&mut self, key: &str) {
        if !self.guesses(key) {
            self.guessed.push(key.into());
        }
    }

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
