use std::path::PathBuf;

use clap::Args;
use lanecast_library::{
    Error,
    advisor::FindingKind,
    explain,
    model::Time,
    request::{self, TextTimeline},
};

use crate::{
    console::Console,
    options::{PictureOptions, ProgramOptions, TargetOptions, keyword},
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast explain program.toml --profile h100
  lanecast explain trace.json.gz --step 5 --html report.html
  lanecast explain trace.json.gz --fail-on pageable-copy,data-race --budget 120ms")]
pub struct Explain {
    /// A schedule or a trace; - for standard input
    schedule: PathBuf,
    /// Exit with status 1 if there is a finding of one of these kinds
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = keyword::<FindingKind>())]
    fail_on: Vec<FindingKind>,
    /// Exit with status 1 if the predicted time is longer
    #[arg(long, value_name = "TIME")]
    budget: Option<Time>,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    machine: TargetOptions,
    #[command(flatten)]
    pictures: PictureOptions,
}

impl Explain {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.make_way_for(&self.pictures.outputs())?;
        let mut request = request::Explain::default();
        request.schedule = self.schedule;
        request.tracing = self.program.trace.into();
        request.rewrites = self.program.rewrite;
        request.fail_on = self.fail_on;
        request.budget = self.budget;
        request.machine = self.machine.into();
        request.pictures = self.pictures.request(TextTimeline::Never, console)?;
        console.show(explain(&request, console.observer())?)
    }
}
