//! Times schedules on this machine's GPU.

use std::path::PathBuf;

use clap::Args;
use lanecast_model::Schedule;
use lanecast_validation::{Bench, MeasurementSet, Rounds, measure, measure_operations};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error,
    files::Files,
    values::{Input, parsed},
    workflow::Workflow,
};

const MOST_ROUNDS: u32 = 1000;
const MOST_RUNS: u32 = 100_000;

#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Measuring")]
#[serde(default)]
pub struct Measuring {
    /// Visits to each schedule; machines drift, so several short ones beat one long one [default: 12]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub rounds: Option<u32>,
    /// Timed runs on each visit [default: 3]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub runs: Option<u32>,
    /// Also time each operation, in a separate run
    #[arg(long)]
    pub operations: bool,
}

impl Measuring {
    pub(crate) fn plan(&self) -> Result<Rounds, Error> {
        let usual = Rounds::default();
        let (rounds, runs) = (self.rounds.unwrap_or(usual.rounds), self.runs.unwrap_or(usual.runs));
        if !(1..=MOST_ROUNDS).contains(&rounds) || !(1..=MOST_RUNS).contains(&runs) {
            return Err(Error::input(format!(
                "--rounds must be from 1 to {MOST_ROUNDS}, and --runs from 1 to {MOST_RUNS}"
            )));
        }
        Ok(Rounds { rounds, runs, ..usual })
    }

    pub(crate) fn measure(
        &self,
        bench: &mut Bench,
        schedules: Vec<(String, Schedule)>,
        workflow: &mut Workflow,
    ) -> Result<MeasurementSet, Error> {
        let mut set =
            measure(bench, schedules, self.plan()?, workflow.begin_counted("measuring")?)?;
        if !self.operations {
            return Ok(set);
        }
        for case in &mut set.cases {
            workflow.begin("timing operations")?;
            if let Err(error) = measure_operations(bench, case) {
                workflow
                    .warn([format!("The operations of {} were not timed: {error}.", case.name)]);
            }
        }
        Ok(set)
    }
}

/// Reads schedules. One from a file is named by its folder and its stem.
pub(crate) fn named_schedules(
    inputs: &[Input],
    files: &mut Files,
) -> Result<Vec<(String, Schedule)>, Error> {
    let named = |(index, input): (usize, &Input)| {
        let option = format!("schedules[{index}]");
        let path = PathBuf::from(input.called(&option));
        let parts = [path.parent().and_then(|folder| folder.file_name()), path.file_stem()];
        let parts: Vec<_> =
            parts.into_iter().flatten().map(|part| part.to_string_lossy()).collect();
        Ok((parts.join("/"), files.read(input, &option)?.schedule()?))
    };
    inputs.iter().enumerate().map(named).collect()
}
