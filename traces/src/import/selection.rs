//! A user can import a part of a trace.

use lanecast_model::Time;
use std::ops::Range;

/// The part of a trace to import. By default, all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// One GPU, by its number in the trace.
    pub device: Option<u32>,
    /// The calls made in this time, counted from the first call or from the start of `range`.
    pub time: Option<Range<Time>>,
    /// The calls made in the first NVTX range, annotation or `ProfilerStep#N` of this name.
    pub range: Option<String>,
    /// Without `time` and `range`: the calls made in all the whole `ProfilerStep`s, if there are any.
    pub whole_steps: bool,
}
