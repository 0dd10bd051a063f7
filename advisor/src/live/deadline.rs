//! Keeps the time that a planner has. Warming up does not count, so that the first plan of a process
//! is chosen as well as later ones.

use lanecast_model::Time;

use super::job::Job;

/// A function that compiles for each size must not hold the caller up without end.
const MOST_EXCUSED_FACTOR: u64 = 5;

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// By the job's clock.
    pub start: Time,
    pub length: Time,
    /// How much longer the first of all runs takes than the others.
    pub start_up: Time,
}

pub(super) struct Deadline {
    end: Time,
    excusable: Time,
}

impl Deadline {
    pub(super) fn new(budget: Budget) -> Self {
        Self { end: budget.start + budget.length, excusable: budget.length * MOST_EXCUSED_FACTOR }
    }

    pub(super) fn allows<J: Job>(
        &self,
        job: &J,
        work: Time,
        warm_up: Time,
    ) -> Result<bool, J::Error> {
        Ok(job.now()? + work + (warm_up - self.excusable) < self.end)
    }

    pub(super) fn excuse(&mut self, warm_up: Time) {
        self.end += warm_up.min(self.excusable);
        self.excusable = self.excusable - warm_up;
    }
}
