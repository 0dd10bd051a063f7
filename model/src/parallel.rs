//! Limits the jobs that run side by side, as each makes its own copies of a program.

use rayon::{iter::MinLen, prelude::*};

use crate::Schedule;

/// The jobs under way hold about this many written operations together, or else one or two programs.
const OPS_AT_ONCE: usize = 500_000;

pub trait WithinMemory: IndexedParallelIterator {
    /// For jobs on `schedule`, if they have one.
    fn within_memory_for(self, schedule: Option<&Schedule>) -> MinLen<Self> {
        let ops = schedule.map_or(0, |schedule| schedule.walk().count());
        // The check for races takes several times as much memory as the program.
        let has_buffers =
            schedule.is_some_and(|schedule| !schedule.is_traced() && !schedule.buffers.is_empty());
        let at_once = (OPS_AT_ONCE / ops.max(1)).max(if has_buffers { 1 } else { 2 });
        let share = if at_once < rayon::current_num_threads() { self.len() / at_once } else { 1 };
        self.with_min_len(share)
    }
}

impl<Jobs: IndexedParallelIterator> WithinMemory for Jobs {}
