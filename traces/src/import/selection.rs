//! A user can import a part of a trace.

use super::clock::nanos;
use crate::recording::Recording;
use lanecast_model::Time;
use std::ops::Range;

/// The part of a trace to import. By default, all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// One rank of a job, as if its trace were given alone.
    pub rank: Option<u32>,
    /// One GPU, by its number in the trace.
    pub device: Option<u32>,
    /// The calls made in this time, counted from the first call or from the start of `range`.
    pub time: Option<Range<Time>>,
    /// The calls made in the first NVTX range, annotation or `ProfilerStep#N` of this name.
    pub range: Option<String>,
    /// Without `time` and `range`: the calls made in all the whole `ProfilerStep`s, if there are any.
    pub whole_steps: bool,
}

impl Selection {
    /// Whether it leaves out none of the program, however it is worded.
    pub(super) fn takes_all_of(&self, recording: &Recording) -> bool {
        let spans_all = |time: &Range<Time>| {
            let starts = || recording.calls.iter().map(|call| call.time.start);
            let length = starts().max().unwrap_or(0) - starts().min().unwrap_or(0);
            time.start == Time::ZERO && nanos(time.end) > length
        };
        let runs_all =
            |device| recording.activities.iter().all(|work| work.stream.device == device);
        self.range.is_none()
            && self.time.as_ref().is_none_or(spans_all)
            && self.device.is_none_or(runs_all)
    }
}
