use std::path::PathBuf;

use clap::{Args, value_parser};
use lanecast_model::Schedule;
use lanecast_validation::{Bench, MeasurementSet, Rounds, measure, measure_operations};

use crate::{failure::Failure, input::Document, output::Console};

#[derive(Args)]
#[command(next_help_heading = "Measuring")]
pub struct RoundOptions {
    /// Visits to each schedule; machines drift, so several short ones beat one long one
    #[arg(long, value_name = "N", default_value_t = Rounds::default().rounds, value_parser = value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// Timed runs on each visit
    #[arg(long, value_name = "N", default_value_t = Rounds::default().runs, value_parser = value_parser!(u32).range(1..=100_000))]
    runs: u32,
    /// Also time each operation, in a separate run
    #[arg(long)]
    operations: bool,
}

impl RoundOptions {
    pub fn plan(&self) -> Rounds {
        let mut plan = Rounds::default();
        (plan.rounds, plan.runs) = (self.rounds, self.runs);
        plan
    }

    pub fn measure(
        &self,
        bench: &mut Bench,
        schedules: Vec<(String, Schedule)>,
        console: &Console,
    ) -> Result<MeasurementSet, Failure> {
        let mut set =
            measure(bench, schedules, self.plan(), console.progress.counted("measuring"))?;
        for case in set.cases.iter_mut().filter(|_| self.operations) {
            if let Err(error) = measure_operations(bench, case) {
                console
                    .warn(&[format!("The operations of {} were not timed: {error}.", case.name)]);
            }
        }
        Ok(set)
    }
}

/// Reads schedule files, each named by its folder and its stem.
pub fn named_schedules(paths: &[PathBuf]) -> Result<Vec<(String, Schedule)>, Failure> {
    let named = |path: &PathBuf| {
        let parts = [path.parent().and_then(|folder| folder.file_name()), path.file_stem()];
        let parts: Vec<_> =
            parts.into_iter().flatten().map(|part| part.to_string_lossy()).collect();
        Ok((parts.join("/"), Document::read(path)?.parse(Schedule::parse)?))
    };
    paths.iter().map(named).collect()
}
