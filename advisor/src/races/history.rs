//! Keeps the earlier uses of all buffers, so that a search meets few that it does not race with.
//!
//! Every touch of the program has a slot. The sorted slots of one buffer's reads, or of its writes,
//! form a tree with the middle one at its root. A search passes over each part of that tree that
//! lies elsewhere in the buffer, or that is known to end before it.

use std::cmp::Ordering;

use lanecast_model::{Bytes, Issued, LaneId, Program, Site, Stamp, ThreadId};
use smallvec::{SmallVec, smallvec};

use crate::touches::{Touch, Touches};

/// A part of a tree keeps track of this many lanes. With more, its halves are asked.
const MOST_LANES: usize = 8;

/// Which of the uses of one range are remembered.
#[derive(Clone, Copy)]
pub(super) enum Kept {
    LastOfLane,
    LastOfOperation,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    buffer: usize,
    writes: bool,
    start: Bytes,
    end: Bytes,
    thread: ThreadId,
    lane: LaneId,
    site: Option<Site>,
}

impl Kept {
    fn key(self, touch: &Touch, site: Site, thread: ThreadId, lane: LaneId) -> Key {
        let Touch { buffer, writes, ref range } = *touch;
        let site = match self {
            Self::LastOfLane => None,
            Self::LastOfOperation => Some(site),
        };
        Key { buffer, writes, start: range.start, end: range.end, thread, lane, site }
    }
}

struct Slot {
    key: Key,
    last_use: Option<(Site, Stamp)>,
    /// The furthest end of a range in the part of the tree that it heads.
    reach: Bytes,
    /// Each use in that part is one of these, or ends before one. None if they would be too many.
    latest: Option<SmallVec<[Stamp; 1]>>,
}

/// How the uses in a part of a tree stand to a new one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Absent,
    Before,
    Unknown,
}

pub(super) struct History {
    slots: Vec<Slot>,
    kept: Kept,
}

impl History {
    pub(super) fn new(program: &Program, touches: &Touches, kept: Kept) -> Self {
        let mut keys = Vec::new();
        for call in &program.calls {
            let Some((lane, touched)) = touches.of_step(call.step) else { continue };
            keys.extend(touched.iter().map(|touch| kept.key(touch, call.site, call.thread, lane)));
        }
        keys.sort_unstable();
        keys.dedup();
        let empty = |key| Slot { key, last_use: None, reach: key.end, latest: Some(smallvec![]) };
        let mut slots: Vec<Slot> = keys.into_iter().map(empty).collect();
        for tree in slots.chunk_by_mut(|one, next| one.tree() == next.tree()) {
            set_reach(tree);
        }
        Self { slots, kept }
    }

    pub(super) fn add(&mut self, touch: &Touch, &Issued { site, stamp, .. }: &Issued) {
        let key = self.kept.key(touch, site, stamp.thread, stamp.lane);
        let mut part = self.tree(touch.buffer, touch.writes);
        while let Some((lower, root, upper)) = split(part) {
            root.note(stamp);
            part = match key.cmp(&root.key) {
                Ordering::Less => lower,
                Ordering::Equal => {
                    root.last_use = Some((site, stamp));
                    return;
                }
                Ordering::Greater => upper,
            };
        }
    }

    /// Shows `visit` each use that `touch` races with. It returns whether to forget that one.
    pub(super) fn each_race(
        &mut self,
        touch: &Touch,
        issued: &Issued,
        visit: impl FnMut(Site) -> bool,
    ) {
        let mut search = Search { touch, issued, visit };
        search.through(self.tree(touch.buffer, true));
        if touch.writes {
            search.through(self.tree(touch.buffer, false));
        }
    }

    fn tree(&mut self, buffer: usize, writes: bool) -> &mut [Slot] {
        let start = self.slots.partition_point(|slot| slot.tree() < (buffer, writes));
        let end = self.slots.partition_point(|slot| slot.tree() <= (buffer, writes));
        &mut self.slots[start..end]
    }
}

impl Slot {
    fn tree(&self) -> (usize, bool) {
        (self.key.buffer, self.key.writes)
    }

    fn note(&mut self, stamp: Stamp) {
        let Some(latest) = &mut self.latest else { return };
        latest.retain(|other| (other.thread, other.lane) != (stamp.thread, stamp.lane));
        latest.push(stamp);
        if latest.len() > MOST_LANES {
            self.latest = None;
        }
    }
}

fn split(part: &mut [Slot]) -> Option<(&mut [Slot], &mut Slot, &mut [Slot])> {
    let (lower, rest) = part.split_at_mut(part.len() / 2);
    let (root, upper) = rest.split_first_mut()?;
    Some((lower, root, upper))
}

fn set_reach(part: &mut [Slot]) -> Bytes {
    let Some((lower, root, upper)) = split(part) else { return Bytes::ZERO };
    root.reach = root.key.end.max(set_reach(lower)).max(set_reach(upper));
    root.reach
}

struct Search<'a, Visit> {
    touch: &'a Touch,
    issued: &'a Issued<'a>,
    visit: Visit,
}

impl<Visit: FnMut(Site) -> bool> Search<'_, Visit> {
    fn through(&mut self, part: &mut [Slot]) -> Standing {
        let Some((lower, root, upper)) = split(part) else { return Standing::Absent };
        let known = match root.latest.as_deref() {
            Some([]) => Standing::Absent,
            Some(latest) if latest.iter().all(|&stamp| self.follows(stamp)) => Standing::Before,
            Some(_) | None => Standing::Unknown,
        };
        let first = lower.first().unwrap_or(root).key.start;
        if known != Standing::Unknown || !self.overlaps(first, root.reach) {
            return known;
        }
        let found = self.through(lower).max(self.at(root)).max(self.through(upper));
        // Later searches need not find this out again.
        match found {
            Standing::Absent => root.latest = Some(smallvec![]),
            Standing::Before => root.latest = Some(smallvec![self.issued.stamp]),
            Standing::Unknown => {}
        }
        found
    }

    fn at(&mut self, slot: &mut Slot) -> Standing {
        let Some((site, stamp)) = slot.last_use else { return Standing::Absent };
        if self.follows(stamp) {
            return Standing::Before;
        }
        // A stream runs the work of two threads in some order, so that is no race.
        let races =
            stamp.lane != self.issued.stamp.lane && self.overlaps(slot.key.start, slot.key.end);
        if races && (self.visit)(site) {
            slot.last_use = None;
            return Standing::Absent;
        }
        Standing::Unknown
    }

    fn follows(&self, stamp: Stamp) -> bool {
        stamp == self.issued.stamp || self.issued.follows(stamp)
    }

    fn overlaps(&self, start: Bytes, end: Bytes) -> bool {
        start.max(self.touch.range.start) < end.min(self.touch.range.end)
    }
}
