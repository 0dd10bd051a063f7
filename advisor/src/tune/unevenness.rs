//! Kernels whose work depends on the data take longer on some stretches of it than on others.

use std::ops::Range;

use super::pipeline::Pipeline;

/// How many times as long as usual the kernels take on a `part` of the `whole`, given their `work`
/// on equal stretches of that.
pub(crate) fn work_on(work: &[f64], part: Range<u64>, whole: u64) -> f64 {
    let all: f64 = work.iter().sum();
    if all == 0.0 || part.is_empty() {
        return 1.0;
    }
    let stretches = work.len() as f64;
    let [start, end] = [part.start, part.end].map(|at| at as f64 / whole as f64 * stretches);
    let covered = |(index, work): (usize, &f64)| {
        work * (end.min(index as f64 + 1.0) - start.max(index as f64)).max(0.0)
    };
    work.iter().enumerate().map(covered).sum::<f64>() / (end - start) * stretches / all
}

impl Pipeline {
    /// The same for these bytes of the divided data.
    pub(super) fn work_on(&self, bytes: Range<u64>) -> f64 {
        work_on(&self.work, bytes, self.divided().get())
    }

    /// Where the stretch that holds this byte ends.
    pub(super) fn end_of_like_work(&self, byte: u64) -> u64 {
        let (whole, stretches) = (u128::from(self.divided().get()), self.work.len().max(1) as u128);
        let stretch = u128::from(byte) * stretches / whole;
        ((stretch + 1) * whole / stretches).min(whole) as u64
    }
}
