//! Tracks what is free on each SM. Neighbours in the same state are kept as one run, so the work does
//! not grow with the size of the GPU.

use smallvec::SmallVec;

use crate::{
    Gpu,
    gpu::{CarveOut, Resources, fitting},
};

/// SMs up to `end`, from the end of the run before.
#[derive(Clone, Copy)]
struct Run {
    end: u32,
    free: Resources,
    /// What their shared memory is set to. It is 0 while they are idle.
    carve_out: u32,
}

impl Run {
    /// The blocks that would fit on each of its SMs.
    #[inline]
    fn room(&self, footprint: Resources, wish: CarveOut, whole: Resources) -> u32 {
        if self.free == whole {
            return fitting(footprint, whole);
        }
        if self.carve_out < wish.least {
            return 0;
        }
        let [threads, blocks, registers, shared] = self.free;
        let [.., all_shared] = whole;
        let given_to_cache = all_shared.saturating_sub(self.carve_out);
        fitting(footprint, [threads, blocks, registers, shared.saturating_sub(given_to_cache)])
    }

    #[inline]
    fn take(&mut self, footprint: Resources, each: u32, wish: CarveOut) {
        if self.carve_out == 0 {
            self.carve_out = wish.preferred;
        }
        self.free = std::array::from_fn(|i| self.free[i] - footprint[i] * each);
    }

    #[inline]
    fn give_back(&mut self, footprint: Resources, each: u32, whole: Resources) {
        self.free = std::array::from_fn(|i| self.free[i] + footprint[i] * each);
        if self.free == whole {
            self.carve_out = 0;
        }
    }
}

/// `each` blocks on every SM from `start` up to `end`.
#[derive(Clone, Copy)]
pub(super) struct Share {
    start: u32,
    end: u32,
    each: u32,
}

pub(super) type Placement = SmallVec<[Share; 2]>;

/// The blocks of both. Like them, it is in order of the SMs.
pub(super) fn overlay(one: &[Share], other: &[Share]) -> Placement {
    let (mut both, mut lists, mut start) = (Placement::new(), [one, other], 0);
    while lists.iter().any(|list| !list.is_empty()) {
        let (mut end, mut each) = (u32::MAX, 0);
        for share in lists.iter().filter_map(|list| list.first()) {
            if share.start > start {
                end = end.min(share.start);
            } else {
                end = end.min(share.end);
                each += share.each;
            }
        }
        match both.last_mut() {
            Some(last) if (last.end, last.each) == (start, each) => last.end = end,
            _ if each > 0 => both.push(Share { start, end, each }),
            _ => {}
        }
        for list in lists.iter_mut().filter(|list| list.first().is_some_and(|at| at.end == end)) {
            *list = &list[1..];
        }
        start = end;
    }
    both
}

/// How the room for some blocks has come free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Freeing {
    /// They spread over the SMs, each to that with room for most.
    AtOnce,
    /// They take one SM's room after another, as they would have found it.
    Piecemeal,
}

pub(super) struct Sms {
    runs: Vec<Run>,
    whole: Resources,
    /// Scratch space: each run's SMs, with the blocks that would fit on one.
    room: Vec<Share>,
}

impl Sms {
    pub(super) fn new(gpu: &Gpu) -> Self {
        let whole = gpu.sm_resources();
        Self {
            runs: vec![Run { end: gpu.sms, free: whole, carve_out: 0 }],
            whole,
            room: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.len() == 1 && self.runs[0].free == self.whole
    }

    /// Places up to `wanted` blocks. Gives how many fitted.
    #[inline]
    pub(super) fn place(
        &mut self,
        footprint: Resources,
        wish: CarveOut,
        wanted: u64,
        freeing: Freeing,
    ) -> (u64, Placement) {
        if let [run] = &mut self.runs[..] {
            // The usual case: all SMs are alike, and the kernel fills them.
            let each = run.room(footprint, wish, self.whole);
            let all = u64::from(each) * u64::from(run.end);
            if all <= wanted {
                run.take(footprint, each, wish);
                return (all, Placement::from_slice(&[Share { start: 0, end: run.end, each }]));
            }
        }
        self.room.clear();
        let mut start = 0;
        for run in &self.runs {
            let each = run.room(footprint, wish, self.whole);
            if each > 0 {
                self.room.push(Share { start, end: run.end, each });
            }
            start = run.end;
        }
        let (placed, placement) = match freeing {
            Freeing::AtOnce => level_off(&self.room, wanted),
            Freeing::Piecemeal => fill_up(&self.room, wanted),
        };
        self.change(&placement, |run, each| run.take(footprint, each, wish));
        (placed, placement)
    }

    pub(super) fn release(&mut self, footprint: Resources, placement: &Placement) {
        let whole = self.whole;
        self.change(placement, |run, each| run.give_back(footprint, each, whole));
    }

    #[inline]
    fn change(&mut self, placement: &Placement, apply: impl Fn(&mut Run, u32)) {
        // The usual case: all SMs are alike, and stay so.
        if let ([run], [share]) = (&mut self.runs[..], &placement[..])
            && (share.start, share.end) == (0, run.end)
        {
            apply(run, share.each);
            return;
        }
        let mut last = 0;
        for share in placement {
            let first = self.split_at(share.start, last);
            last = self.split_at(share.end, first);
            for run in &mut self.runs[first..last] {
                apply(run, share.each);
            }
        }
        self.runs.dedup_by(|next, run| {
            let alike = next.free == run.free && next.carve_out == run.carve_out;
            if alike {
                run.end = next.end;
            }
            alike
        });
    }

    /// Makes a run start at `sm`, and gives its index, which is not below `from`.
    #[inline]
    fn split_at(&mut self, sm: u32, from: usize) -> usize {
        if sm == from.checked_sub(1).map_or(0, |before| self.runs[before].end) {
            return from;
        }
        let index = from + self.runs[from..].iter().take_while(|run| run.end < sm).count();
        if self.runs[index].end != sm {
            self.runs.insert(index, Run { end: sm, ..self.runs[index] });
        }
        index + 1
    }
}

/// Takes up to `wanted` blocks from the first SMs of `room`.
fn fill_up(room: &[Share], wanted: u64) -> (u64, Placement) {
    let (mut left, mut placement) = (wanted, Placement::new());
    for &Share { start, end, each } in room {
        let filled = (left / u64::from(each)).min((end - start).into()) as u32;
        left -= u64::from(filled) * u64::from(each);
        placement.extend((filled > 0).then_some(Share { start, end: start + filled, each }));
        if start + filled < end {
            let last = Share { start: start + filled, end: start + filled + 1, each: left as u32 };
            placement.extend((left > 0).then_some(last));
            return (wanted, placement);
        }
    }
    (wanted - left, placement)
}

/// Takes `wanted` blocks from the top of `room`, so that what is left is as level as it can be.
fn level_off(room: &[Share], wanted: u64) -> (u64, Placement) {
    let above = |level: u32| -> u64 {
        let of = |run: &Share| {
            u64::from(run.each.saturating_sub(level)) * u64::from(run.end - run.start)
        };
        room.iter().map(of).sum()
    };
    let all = above(0);
    if all <= wanted {
        return (all, Placement::from_slice(room));
    }
    let mut too_low = 0;
    let mut level = room.iter().map(|run| run.each).max().unwrap_or(0);
    while too_low + 1 < level {
        let middle = too_low.midpoint(level);
        if above(middle) <= wanted { level = middle } else { too_low = middle }
    }
    // What does not make a whole layer goes to the first SMs that reach this level.
    let mut odd = (wanted - above(level)) as u32;
    let mut placement = Placement::new();
    for &Share { start, end, each } in room.iter().filter(|run| run.each >= level) {
        let middle = start + odd.min(end - start);
        odd -= middle - start;
        let shares = [
            Share { start, end: middle, each: each - level + 1 },
            Share { start: middle, end, each: each - level },
        ];
        placement
            .extend(shares.into_iter().filter(|share| share.start < share.end && share.each > 0));
    }
    (wanted, placement)
}
