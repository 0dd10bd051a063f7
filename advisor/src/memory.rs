//! Adds up the memory that the declared buffers need.

mod need;

use std::collections::BTreeMap;

use lanecast_model::{
    Buffer, Bytes, Clock, Error, Issued, Location, Program, Schedule, Seen, Stamp, Step, follow,
    json,
};
pub use need::MemoryNeed;
use schemars::JsonSchema;
use serde::Serialize;

use crate::touches::{Touch, Touches};

/// The most memory in use at once. Unless the schedule allocates and frees a buffer, it lives from
/// its first use until the host has waited for its last.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Memory")]
pub struct PeakMemory {
    /// On the fullest GPU.
    #[serde(with = "json::ByteCount")]
    pub device_bytes: Bytes,
    #[serde(with = "json::ByteCount")]
    pub pinned_bytes: Bytes,
}

#[derive(Default)]
struct Life {
    /// The uses that the host has yet to wait for, issued or not.
    uses_left: u64,
    /// Whether the schedule's own calls begin and end it.
    is_managed: bool,
}

/// Follows every turn of every loop, so give it the [first turns](crate::first_turns).
pub(crate) fn peak(schedule: &Schedule) -> Result<PeakMemory, Error> {
    if schedule.buffers.is_empty() {
        return Ok(PeakMemory::default());
    }
    let (program, touches) = (Program::compile(schedule)?, Touches::new(schedule));
    let mut lives: Vec<Life> = schedule.buffers.iter().map(|_| Life::default()).collect();
    follow(&program, |seen, _| {
        touches.of(&seen).iter().for_each(|touch| lives[touch.buffer].uses_left += 1)
    });

    let mut ledger = Ledger::new(schedule);
    for buffer in live_at_start(&program, &mut lives) {
        ledger.begin(buffer, 0, lives[buffer].is_managed);
    }
    let mut in_flight: BTreeMap<Stamp, Vec<usize>> = BTreeMap::new();
    let mut known = vec![Clock::default(); program.threads().len()];
    let device_of = |issued: &Issued| program.lanes[issued.stamp.lane].stream.device;
    follow(&program, |seen, ended| match seen {
        Seen::Work(_, ref issued) => {
            for Touch { buffer, .. } in touches.of(&seen) {
                if !lives[buffer].is_managed {
                    ledger.begin(buffer, device_of(issued), false);
                    in_flight.entry(issued.stamp).or_default().push(buffer);
                }
            }
        }
        Seen::Management(call, _) if call.action.releases() => ledger.end(call.buffer.index()),
        Seen::Management(call, issued) => {
            ledger.begin(call.buffer.index(), issued.as_ref().map_or(0, device_of), true);
        }
        Seen::Returned(call) => {
            let earlier = std::mem::replace(&mut known[call.thread.index()], ended.clone());
            ended.gains_over(&earlier, |stamps| {
                for buffer in in_flight.extract_if(stamps, |_, _| true).flat_map(|(_, used)| used) {
                    lives[buffer].uses_left -= 1;
                    if lives[buffer].uses_left == 0 {
                        ledger.end(buffer);
                    }
                }
            });
        }
    });
    Ok(ledger.peak)
}

/// Marks the buffers that the schedule manages. Gives those that it releases before anything else,
/// and those that nothing touches, which are there all along.
fn live_at_start(program: &Program, lives: &mut [Life]) -> Vec<usize> {
    let mut live = Vec::new();
    for call in &program.calls {
        let Step::Manage(call) = call.step else { continue };
        let is_first = !std::mem::replace(&mut lives[call.buffer.index()].is_managed, true);
        if is_first && call.action.releases() {
            live.push(call.buffer.index());
        }
    }
    let is_untouched = |&buffer: &usize| !lives[buffer].is_managed && lives[buffer].uses_left == 0;
    live.extend((0..lives.len()).filter(is_untouched));
    live
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pool {
    Device(u32),
    Pinned,
}

/// The memory in use.
struct Ledger<'s> {
    buffers: &'s [Buffer],
    /// By buffer, what it is taken from while it lives.
    pools: Vec<Option<Pool>>,
    in_use: BTreeMap<Pool, Bytes>,
    peak: PeakMemory,
}

impl<'s> Ledger<'s> {
    fn new(Schedule { buffers, .. }: &'s Schedule) -> Self {
        let (in_use, peak) = Default::default();
        Self { buffers, pools: vec![None; buffers.len()], in_use, peak }
    }

    fn begin(&mut self, buffer: usize, device: u32, is_managed: bool) {
        if self.pools[buffer].is_some() {
            return;
        }
        let (pool, peak) = match self.buffers[buffer].location {
            Location::Device => (Pool::Device(device), &mut self.peak.device_bytes),
            Location::Pinned => (Pool::Pinned, &mut self.peak.pinned_bytes),
            Location::Pageable if is_managed => (Pool::Pinned, &mut self.peak.pinned_bytes),
            Location::Pageable => return,
        };
        self.pools[buffer] = Some(pool);
        let in_use = self.in_use.entry(pool).or_default();
        *in_use = *in_use + self.buffers[buffer].bytes;
        *peak = (*peak).max(*in_use);
    }

    fn end(&mut self, buffer: usize) {
        if let Some(pool) = self.pools[buffer].take() {
            self.in_use
                .entry(pool)
                .and_modify(|bytes| *bytes = *bytes - self.buffers[buffer].bytes);
        }
    }
}
