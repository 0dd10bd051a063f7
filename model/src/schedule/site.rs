//! A site names one operation of a schedule.

/// The place of an operation in a schedule: its position in [`Schedule::walk`](crate::Schedule::walk).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(pub(crate) u32);

impl Site {
    /// The position in [`Schedule::walk`](crate::Schedule::walk).
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
