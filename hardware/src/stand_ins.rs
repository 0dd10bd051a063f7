//! Launches kernels that only do what a schedule says, over memory whose contents mean nothing.

use lanecast_kernels::ptx::STAND_INS;
use lanecast_model::{Bytes, DeviceOp, Gpu, Kernel, Program, Time, Transfer, Work};

use crate::{
    device::Device,
    driver::{Address, Arguments, CopyKind, Launch, extents},
    error::Error,
    machine::Machine,
    memory::{ALIGNMENT, Allocation, Ring},
    workload::{Operands, Prepared, Workload},
};

/// Larger than any cache, so that operations which follow each other find nothing cached.
const POOL: u64 = 512 << 20;
/// A stand-in moves words of this size.
const WORD: u64 = 16;
/// With a timer that steps by more than this, short blocks would be rounded too much.
const COARSEST_TICK_NS: u64 = 100;
/// An SM hands out shared memory in units of at most this size.
const SHARED_MEMORY_UNIT: u64 = 256;

/// One pool of each kind of memory. They only grow, so a series of cases allocates once.
#[derive(Default)]
pub(crate) struct StandIns {
    pinned: Option<Allocation>,
    pageable: Option<Allocation>,
    /// By GPU.
    device: Vec<Option<Allocation>>,
}

impl StandIns {
    /// Makes each pool large enough for any one operation of `program`.
    pub(crate) fn provide_for(
        &mut self,
        program: &Program,
        machine: &Machine,
    ) -> Result<(), Error> {
        let (mut pinned, mut pageable, mut device) = (Bytes::ZERO, None, Bytes::ZERO);
        for work in program.work() {
            let [on_host, on_device] = match work {
                DeviceOp::Copy(copy) if work.is_host_copy() => {
                    extents(copy.bytes, copy.arrangement)
                }
                DeviceOp::Copy(copy) => [Bytes::ZERO, extents(copy.bytes, copy.arrangement)[1] * 2],
                DeviceOp::Kernel(kernel) => [work.host_bytes(), kernel.device_bytes],
                DeviceOp::Memset(memset) => [Bytes::ZERO, memset.bytes],
                DeviceOp::Collective(_) | DeviceOp::Callback(_) | DeviceOp::Unexplained(_) => {
                    continue;
                }
            };
            device = device.max(on_device);
            if matches!(work, DeviceOp::Copy(copy) if copy.is_pageable()) {
                pageable = pageable.max(Some(on_host));
            } else {
                pinned = pinned.max(on_host);
            }
        }
        let driver = &machine.driver;
        self.device.resize_with(machine.devices.len(), || None);
        for (gpu, pool) in (0..program.devices()).zip(&mut self.device) {
            driver.bind(gpu)?;
            let usual = POOL.min(driver.free_memory()?.get() / 2);
            grow(pool, device, usual, |bytes| Allocation::device(driver, bytes))?;
        }
        grow(&mut self.pinned, pinned, POOL, |bytes| Allocation::pinned(driver, bytes))?;
        pageable.map_or(Ok(()), |bytes| grow(&mut self.pageable, bytes, POOL, Allocation::pageable))
    }
}

fn grow(
    pool: &mut Option<Allocation>,
    largest: Bytes,
    usual: u64,
    allocate: impl Fn(u64) -> Result<Allocation, Error>,
) -> Result<(), Error> {
    let needed = largest.get() + 2 * ALIGNMENT;
    if pool.as_ref().is_none_or(|pool| pool.bytes() < needed) {
        // The old pool goes first, so that both need not fit at once.
        *pool = None;
        *pool = Some(allocate(needed.max(usual))?);
    }
    Ok(())
}

impl Workload for StandIns {
    fn prepare<'s>(
        &self,
        machine: &Machine,
        index: u32,
        kernel: &'s Kernel,
    ) -> Result<Prepared<'s>, Error> {
        let gpu = machine.devices[index as usize].gpu();
        let refusal = lanecast_model::Error::new;
        if kernel.work.is_untimed() {
            let why = "this kernel has no `time`, and only a stand-in that takes a given time can be measured";
            return Err(refusal(why.into()).into());
        }
        let per_sm = gpu.blocks_per_sm_of(kernel).map_err(refusal)?;
        let ((blocks, threads), block_time) = grid(kernel.work, per_sm, &gpu);
        let blocks = i32::try_from(blocks)
            .map_err(|_| refusal("a stand-in's grid holds under 2^31 blocks".into()))?;

        let [.., longest] = STAND_INS;
        let (name, _) =
            STAND_INS.into_iter().find(|&(_, words)| words >= kernel.arguments).unwrap_or(longest);
        let most_shared = gpu.shared_memory_per_sm - gpu.shared_memory_reserved;
        let launch = Launch {
            function: machine.driver.function(index, name, most_shared)?,
            blocks: blocks as u32,
            threads,
            shared_memory: shared_memory(kernel, per_sm, &gpu) as u32,
        };
        Ok(Prepared { kernel, launch, hold: hold(block_time, &machine.devices[index as usize]) })
    }

    fn operands(&self) -> Box<dyn Operands> {
        let ring =
            |pool: &Option<Allocation>| pool.as_ref().map(Allocation::ring).unwrap_or_default();
        Box::new(Regions {
            pinned: ring(&self.pinned),
            pageable: ring(&self.pageable),
            device: self.device.iter().map(ring).collect(),
        })
    }
}

/// A block's time in nanoseconds, or where the timer is coarse, in negated cycles of the SM's clock.
fn hold(block_time: Time, device: &Device) -> i64 {
    match (device.timer_tick_ns, device.clock_mhz) {
        (Some(tick), Some(clock_mhz)) if tick > COARSEST_TICK_NS => {
            -(block_time.micros() * clock_mhz).round() as i64
        }
        _ => (block_time.picos() / 1000) as i64,
    }
}

/// The blocks and their threads, and the time of each.
fn grid(work: Work, per_sm: u32, gpu: &Gpu) -> ((u64, u32), Time) {
    match (work, work.grid()) {
        (Work::Blocks { .. }, Some(shape)) => (shape, work.time()),
        (_, Some((blocks, threads))) => {
            let waves = blocks.div_ceil(u64::from(per_sm) * u64::from(gpu.sms));
            ((blocks, threads), work.time().scaled(1.0 / waves as f64))
        }
        (Work::Opaque(time), None) => ((1, 32), time),
        (_, None) => (gpu.full_grid(), work.time()),
    }
}

/// A stand-in's registers are fixed, so shared memory imposes the same occupancy instead.
fn shared_memory(kernel: &Kernel, per_sm: u32, gpu: &Gpu) -> u64 {
    if kernel.work.grid().is_none() {
        return 0;
    }
    if gpu.blocks_per_sm_of(&kernel.clone().with_registers(0)) == Ok(per_sm) {
        return kernel.shared_memory.get();
    }
    let share = gpu.shared_memory_per_sm.get() / u64::from(per_sm);
    (share - share % SHARED_MEMORY_UNIT).saturating_sub(gpu.shared_memory_reserved.get())
}

struct Regions {
    pinned: Ring,
    pageable: Ring,
    device: Vec<Ring>,
}

impl Operands for Regions {
    fn of_copy(&mut self, gpu: u32, kind: CopyKind, copy: &Transfer) -> [Address; 2] {
        let host = if copy.is_pageable() { &mut self.pageable } else { &mut self.pinned };
        let [on_host, on_device] = extents(copy.bytes, copy.arrangement);
        let here = self.device[gpu as usize].take(on_device);
        match kind {
            CopyKind::ToDevice => [host.take(on_host), here],
            CopyKind::ToHost => [here, host.take(on_host)],
            CopyKind::WithinDevice => [here, self.device[gpu as usize].take(on_device)],
            CopyKind::Peer { to_gpu, .. } => [here, self.device[to_gpu as usize].take(on_device)],
        }
    }

    fn of_fill(&mut self, gpu: u32, bytes: Bytes) -> Address {
        self.device[gpu as usize].take(bytes)
    }

    fn of_kernel(&mut self, gpu: u32, Prepared { kernel, hold, .. }: &Prepared) -> Arguments {
        let words = |bytes: Bytes| bytes.get().div_ceil(WORD);
        Arguments::StandIn([
            hold.cast_unsigned(),
            self.pinned.take(kernel.host_read),
            words(kernel.host_read),
            self.pinned.take(kernel.host_write),
            words(kernel.host_write),
            self.device[gpu as usize].take(kernel.device_bytes),
            words(kernel.device_bytes),
        ])
    }
}
