//! How a trace is read, and what every answer says of it.

use lanecast_report::Report;
use lanecast_traces::{Import, Overhead, Replay, Selection};

/// How to read a trace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tracing {
    /// The part of it.
    pub part: Selection,
    /// What to do about the profiler's overhead.
    pub overhead: Overhead,
}

impl Tracing {
    /// The options that were given, in words, if any were.
    pub(crate) fn given(&self) -> Option<&'static str> {
        if self.part != Selection::default() {
            Some("--device, --step, --range and --time-range choose a part of a trace")
        } else if self.overhead != Overhead::default() {
            Some("--as-recorded and --wall-time are about the overhead in a trace")
        } else {
            None
        }
    }
}

/// The check of the trace that an answer rests on.
pub(crate) struct TraceCheck {
    pub(crate) replay: Replay,
    overhead: String,
    /// What to say before all else.
    miss: Option<String>,
}

impl TraceCheck {
    pub(crate) fn of(trace: &Import, overhead: Overhead) -> Self {
        let profiled =
            format!("With the profiler's overhead, the program takes {}.", trace.profiled_total);
        let overhead = match (overhead, trace.wall_time) {
            (Overhead::Kept, _) => "The profiler's overhead is left in.".into(),
            (Overhead::WallTime(_), _) => profiled,
            (_, Some(wall)) => format!("The trace holds a wall time of {wall}. {profiled}"),
            (_, None) => {
                "The profiler's overhead is estimated and taken out; --wall-time settles it.".into()
            }
        };
        let miss = trace.warnings.first().filter(|_| !trace.replay.is_close()).cloned();
        Self { replay: trace.replay, overhead, miss }
    }

    /// Each sentence starts with `prefix`.
    pub(crate) fn add_to(&self, report: &mut Report, prefix: &str) {
        let Replay { recorded, replayed, .. } = self.replay;
        report.note(format!(
            "{prefix}The GPU's work spans {recorded} in the trace, and {replayed} replayed as recorded."
        ));
        report.note(format!("{prefix}{}", self.overhead));
        if let Some(miss) = &self.miss {
            report.lead_with(format!("{prefix}{miss}"));
        }
    }
}
