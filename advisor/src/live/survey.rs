//! Looks at chunks from all over the data, as their work and their output may depend on it.

use std::ops::Range;

use lanecast_model::{Bytes, Time};

use super::job::Job;
use crate::tune::work_on;

const MOST_STRETCHES: u64 = 16;
/// Timings of the same work differ by less than this factor.
const NOISE: f64 = 1.25;

#[derive(Default)]
pub(super) struct Survey {
    /// The kernels' time on each of some equal stretches, unless it is the same on all.
    pub(super) work: Vec<f64>,
    /// What a row gave on average, if several stretches were seen.
    pub(super) output_row: Option<Bytes>,
}

impl Survey {
    /// Times up to `most` chunks of `rows`, each in the middle of its stretch of `all_rows`.
    pub(super) fn of<J: Job>(
        job: &mut J,
        rows: u64,
        all_rows: u64,
        most: u64,
    ) -> Result<Self, J::Error> {
        let stretches = (all_rows / rows).min(most).min(MOST_STRETCHES);
        if stretches < 2 {
            return Ok(Self::default());
        }
        let glances: Option<Vec<(Time, Bytes)>> = (0..stretches)
            .map(|index| job.glance(around(index, stretches, rows, all_rows)))
            .collect::<Result<_, _>>()?;
        let Some(glances) = glances else { return Ok(Self::default()) };
        let times = || glances.iter().map(|&(time, _)| time);
        let is_even = times().max() <= times().min().map(|least| least.scaled(NOISE));
        let output: Bytes = glances.iter().map(|&(_, bytes)| bytes).sum();
        Ok(Self {
            work: if is_even { Vec::new() } else { times().map(Time::micros).collect() },
            output_row: Some(Bytes::new(output.get().div_ceil(stretches * rows))),
        })
    }

    /// Where to sample a chunk: on the lightest stretch that has at least the usual work.
    pub(super) fn place_for(&self, rows: u64, all_rows: u64) -> Range<u64> {
        let usual = self.work.iter().sum::<f64>() / self.work.len() as f64;
        let heavy = self.work.iter().enumerate().filter(|&(_, &work)| work >= usual);
        match heavy.min_by(|a, b| a.1.total_cmp(b.1)) {
            Some((index, _)) => around(index as u64, self.work.len() as u64, rows, all_rows),
            None => around(0, 1, rows, all_rows),
        }
    }

    /// What kernels that took `time` on `place` would take on data of the usual work.
    pub(super) fn usual(&self, time: Time, place: &Range<u64>, all_rows: u64) -> Time {
        time.scaled(1.0 / work_on(&self.work, place.clone(), all_rows))
    }
}

/// The `rows` around the middle of one of `stretches`.
fn around(stretch: u64, stretches: u64, rows: u64, all_rows: u64) -> Range<u64> {
    let middle = (2 * stretch + 1) * all_rows / (2 * stretches);
    let first = middle.saturating_sub(rows / 2).min(all_rows - rows);
    first..first + rows
}
