//! `import` turns a trace into a schedule file.

use clap::Args;
use lanecast_model::{Time, json};
use lanecast_report::Report;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Error, Observer,
    tracing::Tracing,
    values::{Destination, Input},
    workflow::Workflow,
};

/// What [`import()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Examples:
  lanecast import trace.json.gz -o program.toml --save-profile machine.toml
  lanecast import report.sqlite --range forward --device 0 -o forward.json")]
#[serde(default)]
pub struct Import {
    /// A PyTorch or JAX trace, plain or gzipped, or an Nsight Systems SQLite export
    #[serde(skip_serializing)]
    pub trace: Input,
    /// The schedule to write; use .json for a large one
    #[arg(short, long, value_name = "SCHEDULE")]
    pub output: Destination,
    /// Also write the profile that the trace implies
    #[arg(long, value_name = "PROFILE")]
    pub save_profile: Option<Destination>,
    #[command(flatten)]
    #[serde(flatten)]
    pub tracing: Tracing,
}

/// The result of [`import()`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Imported {
    /// The copies, kernels and memsets that were written.
    pub operations: u64,
    /// From the start of the first of them to the end of the last, as recorded.
    #[serde(rename = "recorded_span_us", with = "json::Micros")]
    pub recorded_span: Time,
}

/// Turns a trace into a schedule file.
pub fn import(request: &Import, observer: &dyn Observer) -> Result<Answer<Imported>, Error> {
    Workflow::run(request, observer, |workflow| {
        let schedule_file = workflow.files.claim(&request.output)?;
        let profile_file = workflow.files.claim_optional(&request.save_profile)?;

        workflow.begin("reading")?;
        let input = workflow.files.open(&request.trace, "trace")?;
        let trace = workflow.import(input, &request.tracing)?;

        workflow.begin("writing")?;
        workflow.warn(schedule_file.write_schedule(trace.schedule)?);
        if let Some(file) = profile_file {
            file.write_document(&trace.profile)?;
        }
        let imported =
            Imported { operations: trace.operations, recorded_span: trace.replay.recorded };
        let report = Report::of_import(trace.operations, trace.replay.recorded, &request.output.0);
        workflow.answer(imported, report)
    })
}
