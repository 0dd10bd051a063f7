//! Limits the jobs that run side by side, as each makes its own copies of a program.

use lanecast_model::Schedule;
use rayon::{iter::MinLen, prelude::*};

/// The jobs under way hold about this many written operations together, or else one program.
const OPS_AT_ONCE: usize = 500_000;

pub(crate) trait WithinMemory: IndexedParallelIterator {
    /// For jobs on `schedule`, if they have one.
    fn within_memory_for(self, schedule: Option<&Schedule>) -> MinLen<Self> {
        let ops = schedule.map_or(0, |schedule| schedule.walk().count());
        let at_once = (OPS_AT_ONCE / ops.max(1)).max(1);
        let share = self.len().div_ceil(at_once);
        self.with_min_len(share)
    }
}

impl<Jobs: IndexedParallelIterator> WithinMemory for Jobs {}
