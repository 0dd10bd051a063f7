//! What is free on each SM. Neighbours in the same state are kept as one run, so the work does not
//! grow with the size of the GPU.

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

    /// Places up to `wanted` blocks, each on the SM that has room for most. Gives how many fitted.
    #[inline]
    pub(super) fn place(
        &mut self,
        footprint: Resources,
        wish: CarveOut,
        wanted: u64,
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
        let (placed, placement) = level_off(&self.room, wanted);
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
        for share in placement {
            let first = self.split_at(share.start);
            let last = self.split_at(share.end);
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

    /// Makes a run start at `sm`, and gives its index.
    fn split_at(&mut self, sm: u32) -> usize {
        if sm == 0 {
            return 0;
        }
        let index = self.runs.partition_point(|run| run.end < sm);
        if self.runs[index].end != sm {
            self.runs.insert(index, Run { end: sm, ..self.runs[index] });
        }
        index + 1
    }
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
