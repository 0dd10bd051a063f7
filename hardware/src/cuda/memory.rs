//! The memory that a schedule's operations move. Its contents mean nothing.

use std::ptr;

use cust::sys;
use lanecast_model::{
    Bytes, Direction,
    program::{Call, Program},
};

use super::{
    driver::{checked, driver},
    gpu::OpenGpu,
};
use crate::Error;

/// Larger than any cache, so that operations which follow each other find nothing cached.
const POOL: u64 = 512 << 20;
const ALIGNMENT: u64 = 256;

/// A block of device or host memory, by its address in the unified address space.
pub(super) struct Allocation {
    pub(super) address: u64,
    pub(super) bytes: u64,
    owner: Owner,
}

enum Owner {
    Device,
    Pinned,
    Pageable { _storage: Vec<u8> },
}

impl Allocation {
    /// Memory on the calling thread's GPU.
    pub(super) fn device(bytes: u64) -> Result<Self, Error> {
        let mut address = 0;
        // SAFETY: `address` is a valid place for the result.
        let status = unsafe { sys::cuMemAlloc_v2(&mut address, bytes as usize) };
        allocated("cuMemAlloc", status, "device", bytes)?;
        let allocation = Self { address, bytes, owner: Owner::Device };
        // SAFETY: exactly the new allocation is filled.
        unsafe { driver!(cuMemsetD8_v2(address, 1, bytes as usize)) }?;
        super::gpu::synchronize()?;
        Ok(allocation)
    }

    /// Page-locked memory that every GPU can reach.
    pub(super) fn pinned(bytes: u64) -> Result<Self, Error> {
        let mut pointer = ptr::null_mut();
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: `pointer` is a valid place for the result.
        let status = unsafe { sys::cuMemHostAlloc(&mut pointer, bytes as usize, flags) };
        allocated("cuMemHostAlloc", status, "pinned host", bytes)?;
        // SAFETY: exactly the new allocation is filled.
        unsafe { pointer.cast::<u8>().write_bytes(1, bytes as usize) };
        Ok(Self { address: pointer as u64, bytes, owner: Owner::Pinned })
    }

    fn pageable(bytes: u64) -> Result<Self, Error> {
        let mut storage = Vec::new();
        let padded = (bytes + ALIGNMENT) as usize;
        storage.try_reserve_exact(padded).map_err(|_| out_of_memory("host", bytes))?;
        storage.resize(padded, 1);
        let address = (storage.as_mut_ptr() as u64).next_multiple_of(ALIGNMENT);
        Ok(Self { address, bytes, owner: Owner::Pageable { _storage: storage } })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the address came from the matching allocator. Whatever issues work on an
        // allocation borrows it, and drains its streams when it is dropped.
        unsafe {
            match self.owner {
                Owner::Device => drop(sys::cuMemFree_v2(self.address)),
                Owner::Pinned => drop(sys::cuMemFreeHost(self.address as *mut _)),
                Owner::Pageable { .. } => {}
            }
        }
    }
}

fn allocated(
    call: &'static str,
    status: sys::CUresult,
    kind: &'static str,
    bytes: u64,
) -> Result<(), Error> {
    match status {
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(out_of_memory(kind, bytes)),
        _ => checked(call, status),
    }
}

fn out_of_memory(kind: &'static str, bytes: u64) -> Error {
    Error::OutOfMemory { kind, needed: Bytes::new(bytes) }
}

/// One pool of each kind of memory. They only grow, so a series of cases allocates once.
#[derive(Default)]
pub(super) struct Pools {
    pinned: Option<Allocation>,
    pageable: Option<Allocation>,
    device: Vec<Option<Allocation>>,
}

impl Pools {
    /// Makes each pool large enough for any one operation of `program`.
    pub(super) fn provide_for(&mut self, program: &Program, gpus: &[OpenGpu]) -> Result<(), Error> {
        let (mut pinned, mut pageable, mut device) = (Bytes::ZERO, None, Bytes::ZERO);
        for instruction in &program.code {
            match instruction.call {
                Call::Copy { copy, .. } if copy.direction == Direction::DeviceToDevice => {
                    device = device.max(copy.bytes * 2);
                }
                Call::Copy { copy, .. } => {
                    device = device.max(copy.bytes);
                    if copy.is_pageable() {
                        pageable = pageable.max(Some(copy.bytes));
                    } else {
                        pinned = pinned.max(copy.bytes);
                    }
                }
                Call::Kernel { kernel, .. } => {
                    pinned = pinned.max(kernel.host_read + kernel.host_write);
                    device = device.max(kernel.device_bytes);
                }
                Call::Memset { memset, .. } => device = device.max(memset.bytes),
                _ => {}
            }
        }
        self.device.resize_with(self.device.len().max(gpus.len()), || None);
        for (pool, gpu) in self.device.iter_mut().zip(gpus) {
            let usual = POOL.min(gpu.free_memory()?.get() / 2);
            grow(pool, device, usual, Allocation::device)?;
        }
        grow(&mut self.pinned, pinned, POOL, Allocation::pinned)?;
        pageable.map_or(Ok(()), |bytes| grow(&mut self.pageable, bytes, POOL, Allocation::pageable))
    }

    /// A fresh pass through the pools, from their starts.
    pub(super) fn regions(&self) -> Regions {
        Regions {
            pinned: Ring::over(&self.pinned),
            pageable: Ring::over(&self.pageable),
            device: self.device.iter().map(Ring::over).collect(),
        }
    }
}

fn grow(
    pool: &mut Option<Allocation>,
    largest: Bytes,
    usual: u64,
    allocate: fn(u64) -> Result<Allocation, Error>,
) -> Result<(), Error> {
    let needed = largest.get() + 2 * ALIGNMENT;
    if pool.as_ref().is_none_or(|pool| pool.bytes < needed) {
        // The old pool goes first, so that both need not fit at once.
        *pool = None;
        *pool = Some(allocate(needed.max(usual))?);
    }
    Ok(())
}

/// Where the next operation's memory comes from.
pub(super) struct Regions {
    pub(super) pinned: Ring,
    pub(super) pageable: Ring,
    pub(super) device: Vec<Ring>,
}

/// Hands out one region of a pool after another, and starts again at the end.
pub(super) struct Ring {
    start: u64,
    bytes: u64,
    used: u64,
}

impl Ring {
    fn over(pool: &Option<Allocation>) -> Self {
        let (start, bytes) = pool.as_ref().map_or((0, 0), |pool| (pool.address, pool.bytes));
        Self { start, bytes, used: 0 }
    }

    /// The address of a region that lies wholly within the pool.
    pub(super) fn take(&mut self, bytes: Bytes) -> u64 {
        let length = bytes.get().max(1).next_multiple_of(ALIGNMENT);
        assert!(length <= self.bytes, "`provide_for` sizes each pool for its largest region");
        if self.used + length > self.bytes {
            self.used = 0;
        }
        self.used += length;
        self.start + self.used - length
    }
}
