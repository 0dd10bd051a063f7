//! Models what it costs the host to allocate, free, pin and unpin memory.

mod warmth;

use std::collections::BTreeSet;

use index_vec::{IndexVec, index_vec};

use self::warmth::{SystemCall, Warmth};
use super::ids::GpuId;
use crate::{
    Allocation, Buffer, Bytes, Location, Profile, Time,
    program::{BufferId, LaneId, Management, Program, Scope, Step},
};

/// A GPU's memory for stream-ordered calls.
#[derive(Clone, Default)]
struct MemoryPool {
    used: Bytes,
    /// What it has from the driver, in steps.
    held: u64,
}

pub(super) struct Allocator<'a> {
    program: &'a Program<'a>,
    costs: &'a Allocation,
    pools: IndexVec<GpuId, MemoryPool>,
    /// The pool that each buffer has its memory from at present.
    homes: IndexVec<BufferId, Option<GpuId>>,
    /// The streams that have freed memory since the host last waited for them.
    freed_in: BTreeSet<Option<LaneId>>,
    /// The device memory in buffers that share pages.
    in_shared_pages: Bytes,
    /// The same for pinned memory.
    in_pinned_pages: Bytes,
    /// The device memory that the last call gave back.
    freed: Option<(GpuId, Bytes)>,
    warmth: Warmth,
}

impl<'a> Allocator<'a> {
    /// The host's caches are as an earlier run of the program has left them.
    pub(super) fn new(program: &'a Program, profile: &'a Profile, working_set: Bytes) -> Self {
        let costs = &profile.allocation;
        let mut earlier =
            Self::unused(program, costs, Warmth::new(working_set / profile.link.h2d()));
        for call in &program.calls {
            if let Step::Manage(call) = call.step {
                earlier.call(call, |_| Time::ZERO);
            }
        }
        Self::unused(program, costs, earlier.warmth)
    }

    fn unused(program: &'a Program, costs: &'a Allocation, warmth: Warmth) -> Self {
        Self {
            program,
            costs,
            pools: index_vec![MemoryPool::default(); program.devices() as usize],
            homes: index_vec![None; program.schedule.buffers.len()],
            freed_in: BTreeSet::new(),
            in_shared_pages: Bytes::ZERO,
            in_pinned_pages: Bytes::ZERO,
            freed: None,
            warmth,
        }
    }

    /// The memory whose amount bears on the time of later calls.
    pub(super) fn in_use(&self) -> Bytes {
        let in_pools: Bytes = self.pools.iter().map(|pool| pool.used).sum();
        in_pools + self.in_shared_pages + self.in_pinned_pages
    }

    pub(super) fn take_freed(&mut self) -> Option<(GpuId, Bytes)> {
        self.freed.take()
    }

    /// Makes a call, and gives its time apart from any wait for the GPUs' work to end.
    ///
    /// New memory is mapped by the engine for output, and `engine_busy` gives how long it is taken.
    pub(super) fn call(&mut self, call: Management, engine_busy: impl Fn(GpuId) -> Time) -> Time {
        let Management { action, buffer, lane, time, .. } = call;
        if let Some(recorded) = time {
            return recorded;
        }
        let (costs, &Buffer { bytes, location, .. }) = (self.costs, self.program.buffer(buffer));
        let gpu =
            GpuId::new(lane.map_or(0, |lane| self.program.lanes[lane].stream.device) as usize);
        if action.releases() {
            return match self.homes[buffer].take() {
                Some(home) => {
                    self.pools[home].used = self.pools[home].used - bytes;
                    self.freed_in.insert(lane);
                    costs.ordered
                }
                None if lane.is_some() => costs.ordered,
                None => {
                    let Some(warm) = self.release(location, bytes) else { return costs.small };
                    self.freed = (location == Location::Device).then_some((gpu, bytes));
                    self.warmth.call(SystemCall::Release(location), warm, costs)
                }
            };
        }
        let (least, warm) = if lane.is_some() {
            self.homes[buffer] = Some(gpu);
            (costs.ordered, self.pools[gpu].take(bytes, costs).map(|time| costs.ordered + time))
        } else {
            (costs.small, self.acquire(location, bytes))
        };
        let Some(warm) = warm else { return least };
        let mapping = engine_busy(gpu).min(costs.time_slice);
        mapping + self.warmth.call(SystemCall::Acquire(location), warm, costs)
    }

    /// Once the host has waited for `scope`, pools give back what was freed there. Gives the time.
    #[inline]
    pub(super) fn shrink_pools(&mut self, scope: Scope) -> Time {
        let has_freed = match scope {
            Scope::Lane(lane) => self.freed_in.remove(&Some(lane)),
            Scope::Event(_) => false,
            Scope::Device(_) | Scope::All => !std::mem::take(&mut self.freed_in).is_empty(),
        };
        if !has_freed {
            return Time::ZERO;
        }
        match self.pools.iter_mut().map(|pool| pool.shrink(self.costs)).sum() {
            Time::ZERO => Time::ZERO,
            warm => self.warmth.call(SystemCall::Release(Location::Device), warm, self.costs),
        }
    }

    /// Gives nothing if there is room in a page that is mapped already.
    fn acquire(&mut self, location: Location, bytes: Bytes) -> Option<Time> {
        let (costs, pages) = (self.costs, self.whole_pages(bytes));
        match location {
            Location::Device if bytes < costs.page => {
                self.set_shared(self.in_shared_pages + bytes).then_some(costs.device)
            }
            Location::Device => Some(costs.device + pages / costs.device_rate),
            Location::Pinned => {
                let is_new =
                    bytes * 2 > costs.page || self.set_pinned(self.in_pinned_pages + bytes);
                is_new.then(|| bytes.max(costs.page) / costs.pinned_rate)
            }
            Location::Pageable => Some(costs.pinning(bytes)),
        }
    }

    /// Gives nothing if its page stays mapped.
    fn release(&mut self, location: Location, bytes: Bytes) -> Option<Time> {
        let (costs, pages) = (self.costs, self.whole_pages(bytes));
        match location {
            Location::Device if bytes < costs.page => {
                self.set_shared(self.in_shared_pages - bytes).then_some(costs.device_free)
            }
            Location::Device => Some(costs.device_free + pages / costs.device_free_rate),
            Location::Pinned => {
                let is_last = bytes * 2 > costs.page
                    || self.in_pinned_pages < bytes
                    || self.set_pinned(self.in_pinned_pages - bytes);
                is_last.then(|| costs.unpin + bytes.max(costs.page) / costs.pinned_free_rate)
            }
            Location::Pageable => Some(costs.unpinning(bytes)),
        }
    }

    /// Returns whether the number of shared pages changes. A process has the first from its start.
    fn set_shared(&mut self, bytes: Bytes) -> bool {
        let before = std::mem::replace(&mut self.in_shared_pages, bytes);
        before.get() / self.costs.page.get() != bytes.get() / self.costs.page.get()
    }

    /// The same for pinned buffers of up to half a page, for which it has none at first.
    fn set_pinned(&mut self, bytes: Bytes) -> bool {
        let before = std::mem::replace(&mut self.in_pinned_pages, bytes);
        self.whole_pages(before) != self.whole_pages(bytes)
    }

    fn whole_pages(&self, bytes: Bytes) -> Bytes {
        self.costs.page * bytes.get().div_ceil(self.costs.page.get())
    }
}

impl MemoryPool {
    /// Gives the time to grow, if it has to.
    fn take(&mut self, bytes: Bytes, costs: &Allocation) -> Option<Time> {
        self.used = self.used + bytes;
        let steps = self.used.get().div_ceil(costs.pool_step.get()).saturating_sub(self.held);
        self.held += steps;
        (steps > 0).then(|| costs.pool_change + costs.pool_grow * steps)
    }

    fn shrink(&mut self, costs: &Allocation) -> Time {
        let kept = self.used.max(costs.pool_keeps).get().div_ceil(costs.pool_step.get());
        let steps = self.held.saturating_sub(kept);
        self.held -= steps;
        if steps == 0 { Time::ZERO } else { costs.pool_change + costs.pool_shrink * steps }
    }
}
