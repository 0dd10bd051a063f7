use std::path::PathBuf;

use lanecast_model::Format;
use lanecast_report::Report;
use lanecast_validation::{Bench, MeasurementSet};

use crate::{
    Answer, Error, Observer,
    measuring::{Measuring, named_schedules},
    workflow::Workflow,
};

/// What [`measure()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Measure {
    /// The schedules to run.
    pub schedules: Vec<PathBuf>,
    /// How to time them.
    pub measuring: Measuring,
    /// Where to write the measurement set.
    pub output: PathBuf,
}

/// Times schedules on this machine's GPU.
pub fn measure(
    request: &Measure,
    observer: &dyn Observer,
) -> Result<Answer<MeasurementSet>, Error> {
    Workflow::run(observer, |workflow| {
        if request.schedules.is_empty() {
            return Err(Error::input("give at least one schedule to measure"));
        }
        let output = workflow.files.claim(&request.output)?;
        let schedules = named_schedules(&request.schedules, &mut workflow.files)?;

        let set = request.measuring.measure(&mut Bench::open()?, schedules, workflow)?;
        workflow.warn(set.warnings());

        output.write_as(Format::Json, &set)?;
        let report = Report::of_set(&set);
        Ok(workflow.answer(set, report))
    })
}
