//! What the buffers that operations read and write reveal: races, and the memory needed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};

use lanecast_model::{
    Access, Bytes, Error, Location, Schedule, Site,
    internal::{Issued, Program, Stamp, follow, json, shortened},
};
use serde::Serialize;

/// Loops are cut to about this many calls, but to no fewer than two turns.
const CALLS: u64 = 5_000;

/// The most memory in use at once. A buffer lives from its first use until the host has waited for
/// its last.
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

/// By buffer name: the operations that touch it in no fixed order, where one of two writes.
pub(crate) type Races = BTreeMap<String, BTreeSet<Site>>;

struct Touch {
    site: Site,
    stamp: Stamp,
    range: Range<Bytes>,
    writes: bool,
}

#[derive(Default)]
struct History {
    /// Those that no later one makes redundant.
    touches: Vec<Touch>,
    /// The uses still to come.
    uses_left: u64,
    device: u32,
}

pub(crate) fn analyse(schedule: &Schedule) -> Result<(Races, PeakMemory), Error> {
    if schedule.buffers.is_empty() {
        return Ok(Default::default());
    }
    let schedule = shortened(schedule, CALLS);
    let program = Program::compile(&schedule)?;

    let index_of: HashMap<&str, usize> =
        schedule.buffers.iter().enumerate().map(|(index, buffer)| (&*buffer.name, index)).collect();
    let accesses = |issued: &Issued| -> Vec<(usize, Option<Range<Bytes>>, bool)> {
        let of =
            |access: &Access, writes| (index_of[&*access.buffer], access.range.clone(), writes);
        let reads = issued.work.reads().iter().map(|access| of(access, false));
        reads.chain(issued.work.writes().iter().map(|access| of(access, true))).collect()
    };
    let mut histories: Vec<History> = schedule.buffers.iter().map(|_| History::default()).collect();
    follow(&program, |issued| {
        accesses(&issued).into_iter().for_each(|(buffer, ..)| histories[buffer].uses_left += 1)
    });

    // A buffer that nothing touches is there all along.
    let unused = (0..histories.len()).filter(|&buffer| histories[buffer].uses_left == 0);
    let mut live: BTreeSet<usize> = unused.collect();
    let mut races = Races::new();
    let mut peak = in_use(&schedule, &live, &histories);
    follow(&program, |issued| {
        for (buffer, range, writes) in accesses(&issued) {
            if !live.contains(&buffer) {
                histories[buffer].device = program.lanes[issued.stamp.lane].stream.device;
                live.retain(|&other| !histories[other].is_over(&issued));
                live.insert(buffer);
                let now = in_use(&schedule, &live, &histories);
                peak.device_bytes = peak.device_bytes.max(now.device_bytes);
                peak.pinned_bytes = peak.pinned_bytes.max(now.pinned_bytes);
            }
            let range = range.unwrap_or(Bytes::ZERO..schedule.buffers[buffer].bytes);
            for earlier in histories[buffer].add(&issued, range, writes) {
                races
                    .entry(schedule.buffers[buffer].name.clone())
                    .or_default()
                    .extend([earlier, issued.site]);
            }
        }
    });
    Ok((races, peak))
}

impl History {
    /// Notes an access, and gives the earlier ones that race with it.
    fn add(&mut self, issued: &Issued, range: Range<Bytes>, writes: bool) -> Vec<Site> {
        let is_ordered = |earlier: &Touch| {
            earlier.stamp.lane == issued.stamp.lane || issued.after.has_seen(earlier.stamp)
        };
        let overlaps = |earlier: &Touch| {
            earlier.range.start.max(range.start) < earlier.range.end.min(range.end)
        };
        let racing = self.touches.iter().filter(|earlier| {
            (writes || earlier.writes) && overlaps(earlier) && !is_ordered(earlier)
        });
        let racing = racing.map(|earlier| earlier.site).collect();
        self.touches.retain(|earlier| {
            !(is_ordered(earlier) && earlier.range == range && (writes || !earlier.writes))
        });
        self.touches.push(Touch { site: issued.site, stamp: issued.stamp, range, writes });
        self.uses_left -= 1;
        racing
    }

    /// Whether the host could have freed the buffer by now.
    fn is_over(&self, now: &Issued) -> bool {
        self.uses_left == 0
            && !self.touches.is_empty()
            && self.touches.iter().all(|touch| now.host.has_seen(touch.stamp))
    }
}

fn in_use(schedule: &Schedule, live: &BTreeSet<usize>, histories: &[History]) -> PeakMemory {
    let (mut by_device, mut pinned_bytes) = (BTreeMap::<u32, Bytes>::new(), Bytes::ZERO);
    for &index in live {
        let buffer = &schedule.buffers[index];
        let total = match buffer.location {
            Location::Device => by_device.entry(histories[index].device).or_default(),
            Location::Pinned => &mut pinned_bytes,
            Location::Pageable | _ => continue,
        };
        *total = *total + buffer.bytes;
    }
    PeakMemory { device_bytes: by_device.into_values().max().unwrap_or_default(), pinned_bytes }
}
