use std::path::PathBuf;

use clap::Args;
use lanecast_library::{
    Error,
    request::{self, TextTimeline},
    tune,
};

use crate::{
    console::Console,
    options::{PictureOptions, PipelineOptions, SearchOptions, TargetOptions, TraceOptions},
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast tune --profile h100 --input 256MiB --output 256MiB --kernel-time 5ms
  lanecast tune --profile h100 --input 128MiB --output 128MiB --sample 128MiB=3.3ms,8MiB=192us,1MiB=98us --issue-time 90us
  lanecast tune --trace unchunked.json.gz
  lanecast tune --profile a100-x8 --pipeline job.toml --all --emit best.toml")]
pub struct Tune {
    /// Write the winner as a schedule
    #[arg(long, value_name = "FILE")]
    emit: Option<PathBuf>,
    /// Measure the winner and its neighbours on this machine's GPU
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    machine: TargetOptions,
    #[command(flatten)]
    pipeline: PipelineOptions,
    #[command(flatten)]
    tracing: TraceOptions,
    #[command(flatten)]
    search: SearchOptions,
    #[command(flatten)]
    pictures: PictureOptions,
}

impl Tune {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        let [html, perfetto] = self.pictures.outputs();
        console.make_way_for(&[self.emit.as_ref(), html, perfetto])?;
        let mut request = request::Tune::default();
        request.job = self.pipeline.into();
        request.tracing = self.tracing.into();
        request.machine = self.machine.into();
        request.search = self.search.into();
        request.verify = self.verify;
        request.emit = self.emit;
        request.pictures = self.pictures.request(TextTimeline::Never, console)?;
        console.show(tune(&request, console.observer())?)
    }
}
