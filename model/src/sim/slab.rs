//! Storage whose slots are reused, so that memory follows what is in flight.

use std::ops::{Index, IndexMut};

use index_vec::{Idx, IndexVec};

/// A released slot keeps its value until it is reused, so that an event which is out of date can
/// still look at it and find that out.
pub(super) struct Slab<Id: Idx, T> {
    slots: IndexVec<Id, T>,
    free: Vec<Id>,
}

impl<Id: Idx, T> Default for Slab<Id, T> {
    fn default() -> Self {
        Self { slots: IndexVec::new(), free: Vec::new() }
    }
}

impl<Id: Idx, T> Slab<Id, T> {
    /// The value is made once its slot is known, so that it is written in place and not copied.
    #[inline(always)]
    pub(super) fn insert(&mut self, make: impl Fn() -> T) -> Id {
        let Some(slot) = self.free.pop() else {
            std::hint::cold_path();
            return self.slots.push(make());
        };
        self.slots[slot] = make();
        slot
    }

    /// The slots in use.
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub(super) fn both_mut(&mut self, one: Id, other: Id) -> [&mut T; 2] {
        self.slots.raw.get_disjoint_mut([one.index(), other.index()]).expect("the slots differ")
    }

    pub(super) fn release(&mut self, slot: Id) {
        self.free.push(slot);
    }
}

impl<Id: Idx, T> Index<Id> for Slab<Id, T> {
    type Output = T;

    fn index(&self, slot: Id) -> &T {
        &self.slots[slot]
    }
}

impl<Id: Idx, T> IndexMut<Id> for Slab<Id, T> {
    fn index_mut(&mut self, slot: Id) -> &mut T {
        &mut self.slots[slot]
    }
}
