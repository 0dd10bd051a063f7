//! Tells whether a program fits a GPU's memory.

use lanecast_model::{Bytes, Error, Schedule, TimedOn, json};
use schemars::JsonSchema;
use serde::Serialize;

use crate::first_turns::first_turns;

/// A caching allocator holds up to about this multiple of what it has handed out.
const FRAGMENTATION: f64 = 1.15;
/// A CUDA context with its libraries takes up to about this much.
const CONTEXT: Bytes = Bytes::mib(1024);

/// The range in which a program's use of one GPU's memory peaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct MemoryNeed {
    /// What its buffers, its copies and its trace's memory records show.
    #[serde(rename = "least_bytes", with = "json::ByteCount")]
    pub least: Bytes,
    /// What is sure to do, if anything is. Without memory records, that is the GPU that it ran on.
    #[serde(rename = "most_bytes", with = "json::OptionalByteCount")]
    pub most: Option<Bytes>,
}

impl MemoryNeed {
    /// That of `schedule`, as it was written or recorded.
    pub fn of(schedule: &Schedule) -> Result<Self, Error> {
        let copies = schedule.walk().filter_map(|(_, op)| op.copy().map(|copy| copy.bytes));
        let declared = super::peak(&*first_turns(schedule)?)?.device_bytes;
        let least = copies.chain(schedule.device_memory).fold(declared, Bytes::max);
        if !schedule.is_traced() {
            return Ok(Self { least, most: Some(least) });
        }
        let with_slack = |_| Bytes::new((least.get() as f64 * FRAGMENTATION) as u64) + CONTEXT;
        let by_records = schedule.device_memory.map(with_slack);
        let ran_in = match TimedOn::of(&schedule.recorded_on, &schedule.recorded_machine) {
            TimedOn::Known(machine) => Some(machine.gpu.memory.max(least)),
            TimedOn::Unknown | TimedOn::Unnamed => None,
        };
        Ok(Self { least, most: by_records.into_iter().chain(ran_in).min() })
    }

    /// Whether `memory` is enough, if that can be told.
    pub fn fits(self, memory: Bytes) -> Option<bool> {
        if memory < self.least {
            return Some(false);
        }
        (memory >= self.most?).then_some(true)
    }
}
