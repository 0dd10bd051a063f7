use std::path::PathBuf;

use clap::Args;
use lanecast_library::{Error, request, validate};

use crate::{
    console::Console,
    options::{MachineOptions, RoundOptions, percentage},
};

#[derive(Args)]
#[command(after_help = "\
Without --from it needs a GPU and a build with `--features cuda`.

Examples:
  lanecast validate --profile mine.toml --html accuracy.html
  lanecast validate program.toml --profile mine.toml --operations
  lanecast validate --from set.json --profile mine.toml --max-error 5")]
pub struct Validate {
    /// The schedules to run [default: the built-in suite and the real kernels]
    schedules: Vec<PathBuf>,
    /// Use a recorded measurement set
    #[arg(long, value_name = "SET")]
    from: Option<PathBuf>,
    /// Exit with status 1 if the median error is larger
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    max_error: Option<f64>,
    /// The seed of the built-in suite's random programs [default: 1]
    #[arg(long)]
    seed: Option<u64>,
    /// Also write the measurements
    #[arg(long, value_name = "SET")]
    save_set: Option<PathBuf>,
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    rounds: RoundOptions,
}

impl Validate {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.make_way_for(&[self.html.as_ref(), self.save_set.as_ref()])?;
        let mut request = request::Validate::default();
        request.machine = self.machine.into();
        request.from = self.from;
        request.schedules = self.schedules;
        request.seed = self.seed;
        request.measuring = self.rounds.into();
        request.max_error = self.max_error;
        request.save_set = self.save_set;
        request.html = self.html;
        console.show(validate(&request, console.observer())?)
    }
}
