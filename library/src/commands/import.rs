use std::path::PathBuf;

use lanecast_model::{Format, Time, json};
use lanecast_report::Report;
use serde::Serialize;

use crate::{Answer, Error, Observer, tracing::Tracing, workflow::Workflow};

/// What [`import()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Import {
    /// A PyTorch or JAX trace, plain or gzipped, or an Nsight Systems SQLite export.
    pub trace: PathBuf,
    /// How to read it.
    pub tracing: Tracing,
    /// Where to write the schedule.
    pub output: PathBuf,
    /// Where to write the profile that the trace implies.
    pub save_profile: Option<PathBuf>,
}

/// The result of [`import()`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Imported {
    /// The copies, kernels and memsets that were written.
    pub operations: u64,
    /// From the start of the first of them to the end of the last, as recorded.
    #[serde(rename = "recorded_span_us", with = "json::Micros")]
    pub recorded_span: Time,
}

/// Turns a trace into a schedule file.
pub fn import(request: &Import, observer: &dyn Observer) -> Result<Answer<Imported>, Error> {
    Workflow::run(observer, |workflow| {
        let schedule_file = workflow.files.claim(&request.output)?;
        let profile_file = workflow.files.claim_optional(&request.save_profile)?;

        workflow.begin("reading");
        let input = workflow.files.open(&request.trace)?;
        let trace = workflow.import(input, &request.tracing)?;

        workflow.begin("writing");
        workflow.warn(schedule_file.write_schedule(trace.schedule)?);
        if let Some(file) = profile_file {
            file.write_as(Format::Toml, &trace.profile)?;
        }
        let imported =
            Imported { operations: trace.operations, recorded_span: trace.replay.recorded };
        let report = Report::of_import(trace.operations, trace.replay.recorded, &request.output);
        Ok(workflow.answer(imported, report))
    })
}
