//! What the buffers that operations read and write reveal: races, and the memory needed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};

use lanecast_model::{
    Access, Bytes, Error, Location, Schedule, Site,
    internal::{Clock, Issued, Program, Seen, Stamp, Step, follow, json, shortened},
};
use serde::Serialize;

/// Loops are cut to about this many calls, but to no fewer than two turns.
const CALLS: u64 = 5_000;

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
    /// Whether the schedule's own calls begin and end its life.
    is_managed: bool,
}

pub(crate) fn analyse(schedule: &Schedule) -> Result<(Races, PeakMemory), Error> {
    if schedule.buffers.is_empty() {
        return Ok(Default::default());
    }
    let schedule = shortened(schedule, CALLS);
    let program = Program::compile(&schedule)?;

    let index_of: HashMap<&str, usize> =
        schedule.buffers.iter().enumerate().map(|(index, buffer)| (&*buffer.name, index)).collect();
    // A stream-ordered `allocate` or `free` counts as a write of the whole buffer.
    let accesses = |seen: &Seen| -> Vec<(usize, Option<Range<Bytes>>, bool)> {
        let of =
            |access: &Access, writes| (index_of[&*access.buffer], access.range.clone(), writes);
        match seen {
            Seen::Work(work, _) => {
                let reads = work.reads().iter().map(|access| of(access, false));
                reads.chain(work.writes().iter().map(|access| of(access, true))).collect()
            }
            Seen::Management(call, Some(_)) => vec![(call.buffer.index(), None, true)],
            Seen::Management(_, None) => Vec::new(),
        }
    };
    let mut histories: Vec<History> = schedule.buffers.iter().map(|_| History::default()).collect();
    follow(&program, |seen, _| {
        accesses(&seen).into_iter().for_each(|(buffer, ..)| histories[buffer].uses_left += 1)
    });

    let mut live = live_at_start(&program, &mut histories);
    let mut races = Races::new();
    let mut peak = in_use(&schedule, &live, &histories);
    follow(&program, |seen, ended| {
        let touched = accesses(&seen);
        let (begun, issued): (Vec<usize>, _) = match seen {
            Seen::Work(_, issued) => {
                let buffers = touched.iter().map(|&(buffer, ..)| buffer);
                (buffers.filter(|&buffer| !histories[buffer].is_managed).collect(), Some(issued))
            }
            Seen::Management(call, issued) if call.action.releases() => {
                live.remove(&call.buffer.index());
                (Vec::new(), issued)
            }
            Seen::Management(call, issued) => (vec![call.buffer.index()], issued),
        };
        for buffer in begun {
            if live.insert(buffer) {
                let device_of = |issued: &Issued| program.lanes[issued.stamp.lane].stream.device;
                histories[buffer].device = issued.as_ref().map_or(0, device_of);
                live.retain(|&other| !histories[other].is_over(ended));
                let now = in_use(&schedule, &live, &histories);
                peak.device_bytes = peak.device_bytes.max(now.device_bytes);
                peak.pinned_bytes = peak.pinned_bytes.max(now.pinned_bytes);
            }
        }
        let Some(issued) = issued else { return };
        for (buffer, range, writes) in touched {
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

/// Marks the buffers that the schedule manages. Gives those that it releases before anything else,
/// and those that nothing touches, which are there all along.
fn live_at_start(program: &Program, histories: &mut [History]) -> BTreeSet<usize> {
    let mut live = BTreeSet::new();
    for call in &program.calls {
        let Step::Manage(call) = call.step else { continue };
        let is_first = !std::mem::replace(&mut histories[call.buffer.index()].is_managed, true);
        if is_first && call.action.releases() {
            live.insert(call.buffer.index());
        }
    }
    let is_untouched =
        |&buffer: &usize| !histories[buffer].is_managed && histories[buffer].uses_left == 0;
    live.extend((0..histories.len()).filter(is_untouched));
    live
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
    fn is_over(&self, ended: &Clock) -> bool {
        !self.is_managed
            && self.uses_left == 0
            && !self.touches.is_empty()
            && self.touches.iter().all(|touch| ended.has_seen(touch.stamp))
    }
}

fn in_use(schedule: &Schedule, live: &BTreeSet<usize>, histories: &[History]) -> PeakMemory {
    let (mut by_device, mut pinned_bytes) = (BTreeMap::<u32, Bytes>::new(), Bytes::ZERO);
    for &index in live {
        let buffer = &schedule.buffers[index];
        let total = match buffer.location {
            Location::Device => by_device.entry(histories[index].device).or_default(),
            Location::Pinned => &mut pinned_bytes,
            Location::Pageable if histories[index].is_managed => &mut pinned_bytes,
            Location::Pageable | _ => continue,
        };
        *total = *total + buffer.bytes;
    }
    PeakMemory { device_bytes: by_device.into_values().max().unwrap_or_default(), pinned_bytes }
}
