use clap::{Args, value_parser};
use lanecast_library::request::Measuring;

#[derive(Args)]
#[command(next_help_heading = "Measuring")]
pub struct RoundOptions {
    /// Visits to each schedule; machines drift, so several short ones beat one long one [default: 12]
    #[arg(long, value_name = "N",  value_parser = value_parser!(u32).range(1..=1000))]
    rounds: Option<u32>,
    /// Timed runs on each visit [default: 3]
    #[arg(long, value_name = "N",  value_parser = value_parser!(u32).range(1..=100_000))]
    runs: Option<u32>,
    /// Also time each operation, in a separate run
    #[arg(long)]
    operations: bool,
}

impl From<RoundOptions> for Measuring {
    fn from(options: RoundOptions) -> Self {
        let mut measuring = Self::default();
        measuring.rounds = options.rounds;
        measuring.runs = options.runs;
        measuring.operations = options.operations;
        measuring
    }
}
