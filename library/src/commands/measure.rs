//! `measure` times schedules on this machine's GPU.

use clap::Args;
use lanecast_model::Format;
use lanecast_report::Report;
use lanecast_validation::{Bench, MeasurementSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Error, Observer,
    measuring::{Measuring, named_schedules},
    values::{Destination, Input, listed},
    workflow::Workflow,
};

/// What [`measure()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Needs a build with `--features cuda`.

Examples:
  lanecast measure a.toml b.toml -o set.json
  lanecast validate --from set.json --profile h100")]
#[serde(default)]
pub struct Measure {
    /// The schedules to run
    #[arg(required = true)]
    #[serde(deserialize_with = "listed", skip_serializing)]
    pub schedules: Vec<Input>,
    /// The measurement set to write
    #[arg(short, long, value_name = "SET", required = true)]
    pub output: Option<Destination>,
    #[command(flatten)]
    #[serde(flatten)]
    pub measuring: Measuring,
}

/// Times schedules on this machine's GPU.
pub fn measure(
    request: &Measure,
    observer: &dyn Observer,
) -> Result<Answer<MeasurementSet>, Error> {
    Workflow::run(request, observer, |workflow| {
        if request.schedules.is_empty() {
            return Err(Error::input("give at least one schedule to measure"));
        }
        request.measuring.plan()?;
        let output = workflow.files.claim_optional(&request.output)?;
        let schedules = named_schedules(&request.schedules, &mut workflow.files)?;

        let set = request.measuring.measure(&mut Bench::open()?, schedules, workflow)?;
        workflow.warn(set.warnings());

        if let Some(file) = output {
            file.write_as(Format::Json, &set)?;
        }
        let report = Report::of_set(&set);
        workflow.answer(set, report)
    })
}
