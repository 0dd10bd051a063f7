//! A plan is made for a machine, and for the memory that the job's data lies in.

use lanecast_model::{Profile, Time};
use serde::Deserialize;

use crate::tune::{Array, Place};

pub struct Conditions {
    pub profile: Profile,
    pub data: Data,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    /// Their sizes give only their proportions.
    pub inputs: Vec<Array>,
    pub outputs: Vec<Array>,
    /// The host's time to stage one row of input, and the output of one.
    pub read_time: Time,
    pub write_time: Time,
    /// The host's time for each chunk, beyond the function's own.
    pub overhead: Time,
}

impl Data {
    /// Whether the host moves any of it through pinned buffers.
    pub(super) fn is_staged(&self) -> bool {
        self.inputs.iter().chain(&self.outputs).any(|array| array.memory == Place::Ordinary)
    }
}
