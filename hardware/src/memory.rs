//! Owns blocks of memory, and hands out the regions of them that operations move.

use std::sync::Arc;

use lanecast_model::Bytes;

use crate::{
    driver::{Address, Awaited, Command, Driver, Resource, Space, StreamHandle},
    error::Error,
    handles::Owned,
};

/// Regions start at multiples of this, as the driver's own allocations do.
pub(crate) const ALIGNMENT: u64 = 256;

/// A block of device or host memory. It has been written to, so that its pages exist.
pub(crate) struct Allocation {
    start: Address,
    bytes: u64,
    _owner: Owner,
}

enum Owner {
    Driver { _memory: Owned<Address> },
    Pageable { _storage: Vec<u8> },
}

impl Allocation {
    /// Memory on the calling thread's GPU.
    pub(crate) fn device(driver: &Arc<dyn Driver>, bytes: u64) -> Result<Self, Error> {
        let allocation = Self::by_driver(driver, Space::Device, bytes)?;
        allocation.fill_on_device(&**driver, 1)?;
        Ok(allocation)
    }

    pub(crate) fn pinned(driver: &Arc<dyn Driver>, bytes: u64) -> Result<Self, Error> {
        let allocation = Self::by_driver(driver, Space::Pinned, bytes)?;
        allocation.visit_pinned(&**driver, |words| words.fill(1));
        Ok(allocation)
    }

    pub(crate) fn pageable(bytes: u64) -> Result<Self, Error> {
        let mut storage = Vec::new();
        let padded = (bytes + ALIGNMENT) as usize;
        storage
            .try_reserve_exact(padded)
            .map_err(|_| Error::OutOfMemory { kind: "host", needed: Bytes::new(bytes) })?;
        storage.resize(padded, 1);
        let start = (storage.as_mut_ptr() as Address).next_multiple_of(ALIGNMENT);
        Ok(Self { start, bytes, _owner: Owner::Pageable { _storage: storage } })
    }

    fn by_driver(driver: &Arc<dyn Driver>, space: Space, bytes: u64) -> Result<Self, Error> {
        let start = driver.allocate(space, bytes)?;
        let memory = Owned::new(driver, start, Resource::Memory(space, start));
        Ok(Self { start, bytes, _owner: Owner::Driver { _memory: memory } })
    }

    pub(crate) fn start(&self) -> Address {
        self.start
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// For device memory of the current GPU.
    pub(crate) fn fill_on_device(&self, driver: &dyn Driver, value: u8) -> Result<(), Error> {
        driver.enqueue(
            StreamHandle::DEFAULT,
            Command::Fill { start: self.start, value, bytes: self.bytes },
        )?;
        driver.wait_for(Awaited::Gpu)
    }

    /// For pinned memory, between runs.
    pub(crate) fn visit_pinned(&self, driver: &dyn Driver, mut visit: impl FnMut(&mut [u32])) {
        driver.visit_pinned(self.start, self.bytes as usize / size_of::<u32>(), &mut visit);
    }

    /// A pass through the block, from its start.
    pub(crate) fn ring(&self) -> Ring {
        Ring { start: self.start, bytes: self.bytes, used: 0 }
    }
}

/// Hands out one region of a block after another, and starts again at the end.
#[derive(Default)]
pub(crate) struct Ring {
    start: Address,
    bytes: u64,
    used: u64,
}

impl Ring {
    /// The address of a region that lies wholly within the block.
    pub(crate) fn take(&mut self, bytes: Bytes) -> Address {
        let length = bytes.get().max(1).next_multiple_of(ALIGNMENT);
        assert!(length <= self.bytes, "each block is made large enough for its largest region");
        if self.used + length > self.bytes {
            self.used = 0;
        }
        self.used += length;
        self.start + self.used - length
    }
}
