use std::path::PathBuf;

use clap::Args;
use lanecast_advisor::explain;
use lanecast_report::Report;

use super::Predicted;
use crate::{
    failure::Failure,
    options::{MachineOptions, PictureOptions, Program, ProgramOptions},
    output::Console,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast explain program.toml --profile h100
  lanecast explain trace.json.gz --step 5 --html report.html")]
pub struct Explain {
    /// A schedule or a trace; - for standard input
    schedule: PathBuf,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    pictures: PictureOptions,
}

impl Explain {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let pictures = self.pictures.claim(&[&self.schedule])?;
        let program = self.program.load(&self.schedule, &self.machine, None, console)?;
        let Program { schedule, profile, warnings, .. } = &program;
        let explanation = explain(schedule, profile).map_err(|error| program.blame(&error))?;
        let report = pictures.draw(
            || Report::of_explanation(&explanation, profile),
            schedule,
            profile,
            console,
        )?;
        console.show(&Predicted::new(&explanation, profile, warnings), &report)
    }
}
