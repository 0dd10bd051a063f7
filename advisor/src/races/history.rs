//! The earlier uses of all buffers, sorted so that those of any range are found at once.

use std::{collections::BTreeMap, ops::Range};

use lanecast_model::{Bytes, Schedule, Site, internal::Stamp};

use crate::touches::Touch;

/// One run of an operation on a buffer.
pub(super) struct Use {
    pub(super) site: Site,
    pub(super) stamp: Stamp,
}

/// Ranges of about the same length lie together, so a search knows how far back to begin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    buffer: usize,
    writes: bool,
    /// The logarithm of the range's length.
    size: u32,
    start: u64,
    end: u64,
    /// A use takes the place of one that is the same in this too.
    owner: usize,
}

pub(super) struct History {
    uses: BTreeMap<Key, Use>,
    /// By buffer, for reads and for writes: a bit for each size that has occurred.
    sizes: Vec<[u64; 2]>,
    owner: fn(&Use) -> usize,
}

impl History {
    /// Keeps each lane's last use of a range.
    pub(super) fn by_lane(schedule: &Schedule) -> Self {
        Self::new(schedule, |used| used.stamp.lane.index())
    }

    /// Keeps each operation's last use of a range.
    pub(super) fn by_site(schedule: &Schedule) -> Self {
        Self::new(schedule, |used| used.site.index())
    }

    fn new(schedule: &Schedule, owner: fn(&Use) -> usize) -> Self {
        Self { uses: BTreeMap::new(), sizes: vec![[0; 2]; schedule.buffers.len()], owner }
    }

    /// The range of `touch` is not empty.
    pub(super) fn add(&mut self, &Touch { buffer, ref range, writes }: &Touch, used: Use) {
        let (start, end) = (range.start.get(), range.end.get());
        let size = (end - start).ilog2();
        self.sizes[buffer][usize::from(writes)] |= 1 << size;
        self.uses
            .insert(Key { buffer, writes, size, start, end, owner: (self.owner)(&used) }, used);
    }

    /// Asks about each use that overlaps `touch`, unless both only read.
    pub(super) fn forget_conflicting(
        &mut self,
        touch: &Touch,
        mut can_go: impl FnMut(Range<Bytes>, &Use) -> bool,
    ) {
        let (buffer, start, end) = (touch.buffer, touch.range.start.get(), touch.range.end.get());
        for writes in [true, false].into_iter().filter(|&writes| writes || touch.writes) {
            let sizes = self.sizes[buffer][usize::from(writes)];
            for size in (0..u64::BITS).filter(|size| sizes >> size & 1 == 1) {
                let at = |start| Key { buffer, writes, size, start, end: 0, owner: 0 };
                let near = at(start.saturating_sub(2 << size))..at(end);
                let forgotten = self.uses.extract_if(near, |key, used| {
                    key.end > start && can_go(Bytes::new(key.start)..Bytes::new(key.end), used)
                });
                forgotten.for_each(drop);
            }
        }
    }
}
