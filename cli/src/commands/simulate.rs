use std::path::PathBuf;

use clap::Args;
use lanecast_library::{
    Error,
    request::{self, TextTimeline},
    simulate,
};

use crate::{
    console::Console,
    options::{PictureOptions, ProgramOptions, TargetOptions},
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
    machine: TargetOptions,
    #[command(flatten)]
    pictures: PictureOptions,
    /// Run every turn of every loop, even once it has settled
    #[arg(long)]
    exact: bool,
}

impl Simulate {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.make_way_for(&self.pictures.outputs())?;
        let mut request = request::Simulate::default();
        request.schedule = self.schedule;
        request.tracing = self.program.trace.into();
        request.rewrites = self.program.rewrite;
        request.machine = self.machine.into();
        request.exact = self.exact;
        request.pictures = self.pictures.request(TextTimeline::IfShort, console)?;
        console.show(simulate(&request, console.observer())?)
    }
}
