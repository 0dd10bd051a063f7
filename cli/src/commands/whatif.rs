use std::path::PathBuf;

use clap::Args;
use lanecast_library::{Error, advisor::Axis, request, whatif};

use crate::{
    console::{Console, View},
    options::{PipelineOptions, ProgramOptions, SearchOptions, TargetOptions},
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast whatif program.toml --profile a100
  lanecast whatif trace.json.gz --vary link.generation=3,4,5 --vary kernel.speed=1,2 --csv
  lanecast whatif trace.json.gz --vary profile=l40s,a100,h100 --vary host.speed=1,2
  lanecast whatif --input 1GiB --output 1GiB --kernel-time 20ms -p a100 --vary profile=a100,h100")]
pub struct Whatif {
    /// A schedule or a trace; without it, the pipeline options describe the job
    schedule: Option<PathBuf>,
    /// Sweep a profile parameter, kernel.speed, host.speed or profile [default: rank single upgrades]
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,
    /// Print CSV in place of text
    #[arg(long)]
    csv: bool,
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    machine: TargetOptions,
    #[command(flatten)]
    pipeline: PipelineOptions,
    #[command(flatten)]
    search: SearchOptions,
}

impl Whatif {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        if self.csv {
            console.switch_to(View::Csv)?;
        }
        console.make_way_for(&[self.html.as_ref()])?;
        let mut request = request::Whatif::default();
        request.schedule = self.schedule;
        request.rewrites = self.program.rewrite;
        request.job = self.pipeline.into();
        request.search = self.search.into();
        request.tracing = self.program.trace.into();
        request.machine = self.machine.into();
        request.vary = self.vary;
        request.html = self.html;

        let answer = whatif(&request, console.observer())?;
        let csv = answer.result.to_csv();
        console.show(answer)?;
        console.show_csv(csv)
    }
}
