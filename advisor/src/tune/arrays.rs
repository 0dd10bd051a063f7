//! A job's data lies in arrays, each in its own kind of memory.

use lanecast_model::{Bytes, keywords};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

keywords! {
    /// Where an array lies.
    pub enum Place as "memory" {
        /// In pinned memory.
        Pinned,
        /// In ordinary memory, which may be registered.
        Ordinary,
        /// In memory that is not safe to register, such as a mapped file.
        Mapped,
        /// In a file, which a thread of its own reads or writes.
        File,
        /// It comes from a source or goes to a sink, on a thread of its own.
        Stream,
        /// On the GPU, so that it never crosses the link.
        Device,
    }
}

/// One of a job's inputs or outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Array {
    /// Its size. The arrays of one direction divide `input` or `output` in these proportions.
    pub bytes: Bytes,
    /// Where it lies.
    pub memory: Place,
    /// Whether only the GPU knows an output's size, so that the host must read that first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub selected: bool,
}

impl Array {
    pub fn new(bytes: Bytes, memory: Place) -> Self {
        Self { bytes, memory, selected: false }
    }
}
