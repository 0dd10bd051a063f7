//! Declares a buffer for each piece of memory that a trace allocates, frees, pins or unpins.

use std::collections::HashMap;

use lanecast_model::{Buffer, BufferCall, Bytes, Location};

use crate::recording::{Management, MemoryRecord};

pub(super) struct Buffers {
    /// What ends their names.
    of_rank: String,
    pub(super) declared: Vec<Buffer>,
    /// By process and address.
    live: HashMap<(u32, i64, Location), usize>,
}

impl Buffers {
    pub(super) fn new(of_rank: String) -> Self {
        Self { of_rank, declared: Vec::new(), live: HashMap::new() }
    }

    /// Without a `record`, the size is unknown and given as 0, and no free can be matched to its
    /// allocation.
    pub(super) fn call(
        &mut self,
        call: Management,
        process: u32,
        record: Option<MemoryRecord>,
    ) -> BufferCall {
        let Management { action, location, .. } = call;
        let key = record.map(|record| (process, record.address, location));
        let earlier = key.and_then(|key| self.live.remove(&key)).filter(|_| action.releases());
        let index = earlier.unwrap_or_else(|| {
            let name = format!("{location} {}{}", self.declared.len(), self.of_rank);
            let bytes = Bytes::new(record.map_or(0, |record| record.bytes));
            self.declared.push(Buffer::new(name, bytes).located(location));
            self.declared.len() - 1
        });
        if !action.releases() {
            self.live.extend(key.map(|key| (key, index)));
        }
        BufferCall::new(action, &self.declared[index].name)
    }
}
