use std::path::PathBuf;

use clap::Args;
use lanecast_model::{Interval, Outcome, simulate};
use lanecast_report::Report;
use serde::Serialize;

use super::Predicted;
use crate::{
    failure::Failure,
    options::{MachineOptions, PictureOptions, Program, ProgramOptions},
    output::Console,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast simulate pipeline.toml --profile h100
  lanecast simulate pipeline.toml --profile a100 --set link.lanes=8 --html report.html
  lanecast simulate trace.json.gz --rewrite pinned --rewrite prefetch")]
pub struct Simulate {
    /// A schedule or a trace; - for standard input
    schedule: PathBuf,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    pictures: PictureOptions,
}

#[derive(Serialize)]
struct Prediction<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    #[serde(flatten)]
    interval: Interval,
}

impl Simulate {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let pictures = self.pictures.claim(&[&self.schedule])?;
        let program = self.program.load(&self.schedule, &self.machine, None, console)?;
        let Program { schedule, profile, warnings, .. } = &program;
        let outcome = simulate(schedule, profile).map_err(|error| program.blame(&error))?;
        let interval = Interval::around(outcome.total, schedule, profile)?;
        let report = || Report::of_simulation(&outcome, interval, profile);
        let report = pictures
            .with_timeline_if_short(schedule, console)
            .draw(report, schedule, profile, console)?;
        console.show(
            &Predicted::new(Prediction { outcome: &outcome, interval }, profile, warnings),
            &report,
        )
    }
}
