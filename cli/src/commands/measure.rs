use std::path::PathBuf;

use clap::Args;
use lanecast_library::{Error, measure, request};

use crate::{console::Console, options::RoundOptions};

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
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.make_way_for(&[Some(&self.output)])?;
        let mut request = request::Measure::default();
        request.schedules = self.schedules;
        request.measuring = self.rounds.into();
        request.output = self.output;
        console.show(measure(&request, console.observer())?)
    }
}
