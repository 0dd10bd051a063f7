//! The memory that the declared buffers need.

mod need;

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{
    Bytes, Error, Location, Schedule,
    internal::{Clock, Issued, Program, Seen, Stamp, Step, follow, json},
};
pub use need::MemoryNeed;
use serde::Serialize;

use crate::touches::Touches;

/// The most memory in use at once. Unless the schedule allocates and frees a buffer, it lives from
/// its first use until the host has waited for its last.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PeakMemory {
    /// On the fullest GPU.
    #[serde(serialize_with = "json::bytes")]
    pub device_bytes: Bytes,
    /// Pinned on the host.
    #[serde(serialize_with = "json::bytes")]
    pub pinned_bytes: Bytes,
}

#[derive(Default)]
struct Life {
    /// The uses that no later one follows.
    last_uses: Vec<Stamp>,
    uses_left: u64,
    device: u32,
    /// Whether the schedule's own calls begin and end it.
    is_managed: bool,
}

/// Follows every turn of every loop, so give it a [`sample`](crate::touches::sample).
pub(crate) fn peak(schedule: &Schedule) -> Result<PeakMemory, Error> {
    if schedule.buffers.is_empty() {
        return Ok(PeakMemory::default());
    }
    let (program, touches) = (Program::compile(schedule)?, Touches::new(schedule));
    let mut lives: Vec<Life> = schedule.buffers.iter().map(|_| Life::default()).collect();
    follow(&program, |seen, _| {
        touches.of(&seen).iter().for_each(|touch| lives[touch.buffer].uses_left += 1)
    });

    let mut live = live_at_start(&program, &mut lives);
    let mut peak = in_use(schedule, &live, &lives);
    follow(&program, |seen, ended| {
        let touched: Vec<usize> = touches.of(&seen).iter().map(|touch| touch.buffer).collect();
        let begun = match seen {
            Seen::Work(..) => {
                touched.iter().copied().filter(|&buffer| !lives[buffer].is_managed).collect()
            }
            Seen::Management(call, _) if call.action.releases() => {
                live.remove(&call.buffer.index());
                Vec::new()
            }
            Seen::Management(call, _) => vec![call.buffer.index()],
            Seen::Returned(_) => return,
        };
        for buffer in begun {
            if live.insert(buffer) {
                let device_of = |issued: &Issued| program.lanes[issued.stamp.lane].stream.device;
                lives[buffer].device = seen.issued().map_or(0, device_of);
                live.retain(|&other| !lives[other].is_over(ended));
                let now = in_use(schedule, &live, &lives);
                peak.device_bytes = peak.device_bytes.max(now.device_bytes);
                peak.pinned_bytes = peak.pinned_bytes.max(now.pinned_bytes);
            }
        }
        if let Some(issued) = seen.issued() {
            touched.into_iter().for_each(|buffer| lives[buffer].add_use(issued));
        }
    });
    Ok(peak)
}

/// Marks the buffers that the schedule manages. Gives those that it releases before anything else,
/// and those that nothing touches, which are there all along.
fn live_at_start(program: &Program, lives: &mut [Life]) -> BTreeSet<usize> {
    let mut live = BTreeSet::new();
    for call in &program.calls {
        let Step::Manage(call) = call.step else { continue };
        let is_first = !std::mem::replace(&mut lives[call.buffer.index()].is_managed, true);
        if is_first && call.action.releases() {
            live.insert(call.buffer.index());
        }
    }
    let is_untouched = |&buffer: &usize| !lives[buffer].is_managed && lives[buffer].uses_left == 0;
    live.extend((0..lives.len()).filter(is_untouched));
    live
}

impl Life {
    fn add_use(&mut self, issued: &Issued) {
        self.last_uses.retain(|&earlier| !issued.follows(earlier));
        self.last_uses.push(issued.stamp);
        self.uses_left -= 1;
    }

    /// Whether the host could have freed the buffer by now.
    fn is_over(&self, ended: &Clock) -> bool {
        !self.is_managed
            && self.uses_left == 0
            && !self.last_uses.is_empty()
            && self.last_uses.iter().all(|&stamp| ended.has_seen(stamp))
    }
}

fn in_use(schedule: &Schedule, live: &BTreeSet<usize>, lives: &[Life]) -> PeakMemory {
    let (mut by_device, mut pinned_bytes) = (BTreeMap::<u32, Bytes>::new(), Bytes::ZERO);
    for &index in live {
        let buffer = &schedule.buffers[index];
        let total = match buffer.location {
            Location::Device => by_device.entry(lives[index].device).or_default(),
            Location::Pinned => &mut pinned_bytes,
            Location::Pageable if lives[index].is_managed => &mut pinned_bytes,
            Location::Pageable | _ => continue,
        };
        *total = *total + buffer.bytes;
    }
    PeakMemory { device_bytes: by_device.into_values().max().unwrap_or_default(), pinned_bytes }
}
