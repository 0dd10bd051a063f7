use std::path::PathBuf;

use clap::Args;
use lanecast_model::Format;
use lanecast_report::Report;
use lanecast_validation::Bench;

use crate::{
    failure::Failure,
    options::{RoundOptions, named_schedules},
    output::{Console, OutputFile},
};

#[derive(Args)]
#[command(after_help = "\
Needs a build with `--features cuda`.

Examples:
  lanecast measure a.toml b.toml -o set.json
  lanecast validate --from set.json --profile h100")]
pub struct Measure {
    /// The schedules to run
    #[arg(required = true)]
    schedules: Vec<PathBuf>,
    /// The measurement set to write
    #[arg(short, long, value_name = "SET")]
    output: PathBuf,
    #[command(flatten)]
    rounds: RoundOptions,
}

impl Measure {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let (output, schedules) =
            (OutputFile::claim(&self.output, &self.schedules)?, named_schedules(&self.schedules)?);
        let set = self.rounds.measure(&mut Bench::open()?, schedules, console)?;
        output.write_as(Format::Json, &set)?;
        console.warn(&set.warnings());
        console.show(&set, &Report::of_set(&set))
    }
}
