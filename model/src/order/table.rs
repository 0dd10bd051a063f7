//! Holds a value for each lane or event, which starts as its default.

use std::{
    collections::BTreeMap,
    ops::{Index, IndexMut},
};

use index_vec::{Idx, IndexVec, index_vec};

pub(crate) trait Table<Id, T>: IndexMut<Id, Output = T> + Clone {
    fn of(entries: usize) -> Self;
}

/// For the simulator, which has one and must be quick.
#[derive(Clone)]
pub(crate) struct Dense<Id: Idx, T>(IndexVec<Id, T>);

impl<Id: Idx, T: Clone + Default> Table<Id, T> for Dense<Id, T> {
    fn of(entries: usize) -> Self {
        Self(index_vec![T::default(); entries])
    }
}

impl<Id: Idx, T> Index<Id> for Dense<Id, T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.0[id]
    }
}

impl<Id: Idx, T> IndexMut<Id> for Dense<Id, T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.0[id]
    }
}

/// For each of many threads, which uses few of the entries.
#[derive(Clone)]
pub(crate) struct Sparse<Id, T> {
    written: BTreeMap<Id, T>,
    blank: T,
}

impl<Id: Idx, T: Clone + Default> Table<Id, T> for Sparse<Id, T> {
    fn of(_: usize) -> Self {
        Self { written: BTreeMap::new(), blank: T::default() }
    }
}

impl<Id: Idx, T> Index<Id> for Sparse<Id, T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        self.written.get(&id).unwrap_or(&self.blank)
    }
}

impl<Id: Idx, T: Default> IndexMut<Id> for Sparse<Id, T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        self.written.entry(id).or_default()
    }
}
