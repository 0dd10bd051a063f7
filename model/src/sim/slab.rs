//! Storage whose slots are reused, so that memory follows what is in flight.

use std::ops::{Index, IndexMut};

/// A released slot keeps its value until it is reused, so a stale index can be recognised.
pub(super) struct Slab<T> {
    slots: Vec<T>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    /// The value is made once its slot is known, so that it is written in place and not copied.
    #[inline(always)]
    pub(super) fn insert(&mut self, make: impl Fn() -> T) -> u32 {
        let Some(slot) = self.free.pop() else {
            self.slots.push(make());
            return self.slots.len() as u32 - 1;
        };
        self[slot] = make();
        slot
    }

    pub(super) fn release(&mut self, slot: u32) {
        self.free.push(slot);
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    fn index(&self, slot: u32) -> &T {
        &self.slots[slot as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    fn index_mut(&mut self, slot: u32) -> &mut T {
        &mut self.slots[slot as usize]
    }
}
