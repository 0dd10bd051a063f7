//! A request says how a trace is to be read, and every answer says how well that went.

use crate::{
    Error,
    values::{TimeRange, parsed, words},
};
use clap::Args;
use lanecast_model::Time;
use lanecast_report::Report;
use lanecast_traces::{Import, Overhead, Replay, Selection};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Reading a trace")]
#[serde(default)]
pub struct Tracing {
    /// Only this rank of a job
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub rank: Option<u32>,
    /// Only this GPU
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub device: Option<u32>,
    /// Only the calls in this profiler step
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub step: Option<u64>,
    /// Only the calls in the first NVTX range or annotation of this name
    #[arg(long, value_name = "NAME")]
    pub range: Option<String>,
    /// Only the calls in this time, such as 10ms..25ms, from the first call or the range's start
    #[arg(long, value_name = "FROM..TO")]
    pub time_range: Option<TimeRange>,
    /// The true time of the traced part without the profiler, which settles its overhead; `compare`
    /// takes one for each trace
    #[arg(long, value_name = "TIME", value_delimiter = ',')]
    #[serde(deserialize_with = "words")]
    pub wall_time: Vec<Time>,
    /// Leave the profiler's overhead in
    #[arg(long)]
    pub as_recorded: bool,
    /// Whether to take only the profiler's whole steps, if no other part is chosen.
    #[arg(skip)]
    #[serde(skip)]
    #[doc(hidden)]
    pub whole_steps: bool,
}

impl Tracing {
    pub(crate) fn part(&self) -> Result<Selection, Error> {
        if self.step.is_some() && self.range.is_some() {
            return Err(Error::input("give --step or --range, not both"));
        }
        Ok(Selection {
            rank: self.rank,
            device: self.device,
            time: self.time_range.clone().map(|range| range.0),
            range: self.step.map(|step| format!("ProfilerStep#{step}")).or(self.range.clone()),
            whole_steps: self.whole_steps,
        })
    }

    pub(crate) fn overhead(&self) -> Result<Overhead, Error> {
        match (&self.wall_time[..], self.as_recorded) {
            ([], false) => Ok(Overhead::Estimated),
            ([], true) => Ok(Overhead::Kept),
            (_, true) => Err(Error::input("give --wall-time or --as-recorded, not both")),
            ([Time::ZERO], _) => Err(Error::input("--wall-time: a program takes some time")),
            (&[wall], _) => Ok(Overhead::WallTime(wall)),
            _ => Err(Error::input("--wall-time: give one time")),
        }
    }

    /// For an input that is no trace: the options that were given all the same, in words.
    pub(crate) fn given(&self) -> Option<&'static str> {
        if self.part() != Ok(Selection { whole_steps: self.whole_steps, ..Selection::default() }) {
            Some("--rank, --device, --step, --range and --time-range choose a part of a trace")
        } else if self.overhead() != Ok(Overhead::Estimated) {
            Some("--as-recorded and --wall-time are about the overhead in a trace")
        } else {
            None
        }
    }
}

/// The check of the trace that an answer rests on.
pub(crate) struct TraceCheck {
    pub(crate) replay: Replay,
    /// How many whole steps were taken.
    pub(crate) steps: Option<u64>,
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
        Self { replay: trace.replay, steps: trace.steps, overhead, miss }
    }

    /// Each sentence starts with `prefix`.
    pub(crate) fn add_to(&self, report: &mut Report, prefix: &str) {
        let Replay { recorded, replayed, .. } = self.replay;
        report.detail(format!(
            "{prefix}The GPU's work spans {recorded} in the trace, and {replayed} replayed as recorded."
        ));
        report.detail(format!("{prefix}{}", self.overhead));
        if let Some(miss) = &self.miss {
            report.lead_with(format!("{prefix}{miss}"));
        }
    }
}
