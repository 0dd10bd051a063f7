//! Times schedules on this machine's GPU.

use std::path::PathBuf;

use lanecast_model::Schedule;
use lanecast_validation::{Bench, MeasurementSet, Rounds, measure, measure_operations};

use crate::{Error, files::Files, workflow::Workflow};

/// How schedules are timed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Measuring {
    /// The visits to each schedule, if not those of [`Rounds::default`].
    pub rounds: Option<u32>,
    /// The timed runs on each visit, likewise.
    pub runs: Option<u32>,
    /// Whether each operation is timed too, in a separate run.
    pub operations: bool,
}

impl Measuring {
    pub(crate) fn plan(&self) -> Rounds {
        let mut plan = Rounds::default();
        plan.rounds = self.rounds.unwrap_or(plan.rounds);
        plan.runs = self.runs.unwrap_or(plan.runs);
        plan
    }

    pub(crate) fn measure(
        &self,
        bench: &mut Bench,
        schedules: Vec<(String, Schedule)>,
        workflow: &mut Workflow,
    ) -> Result<MeasurementSet, Error> {
        let mut set = measure(bench, schedules, self.plan(), workflow.begin_counted("measuring"))?;
        if !self.operations {
            return Ok(set);
        }
        for case in &mut set.cases {
            workflow.begin("timing operations");
            if let Err(error) = measure_operations(bench, case) {
                workflow
                    .warn([format!("The operations of {} were not timed: {error}.", case.name)]);
            }
        }
        Ok(set)
    }
}

/// Reads schedule files, each named by its folder and its stem.
pub(crate) fn named_schedules(
    paths: &[PathBuf],
    files: &mut Files,
) -> Result<Vec<(String, Schedule)>, Error> {
    let named = |path: &PathBuf| {
        let parts = [path.parent().and_then(|folder| folder.file_name()), path.file_stem()];
        let parts: Vec<_> =
            parts.into_iter().flatten().map(|part| part.to_string_lossy()).collect();
        Ok((parts.join("/"), files.read(path)?.schedule()?))
    };
    paths.iter().map(named).collect()
}
