//! Adds up how often each operation of a schedule ran on a GPU, and for how long.

use lanecast_model::{Time, Timeline};
use serde::{Serialize, Serializer};

/// Skipped turns count too. The gaps between the pieces of a staged copy do not.
#[derive(Clone, Copy, Default)]
pub(crate) struct Total {
    pub(crate) count: f64,
    pub(crate) time: Time,
}

/// Each of `operations` has the indices of its spans.
pub(super) fn by_site(timeline: &Timeline, operations: &[Vec<usize>], sites: usize) -> Vec<Total> {
    let mut totals = vec![Total::default(); sites];
    for pieces in operations {
        let first = &timeline.spans[pieces[0]];
        let spans = pieces.iter().map(|&index| &timeline.spans[index]);
        let total = &mut totals[first.site.index()];
        total.count += timeline.skips.runs_at(first.start);
        total.time += spans.map(|span| timeline.skips.weigh(span.start..span.end)).sum();
    }
    totals
}

impl Serialize for Total {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.count, self.time.micros()).serialize(out)
    }
}
