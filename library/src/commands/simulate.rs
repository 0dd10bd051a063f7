//! `simulate` predicts the time of a schedule or a trace.

use clap::Args;
use lanecast_advisor::Rewrite;
use lanecast_model::{Interval, Outcome, simulate_exact};
use lanecast_report::Report;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Error, Observer,
    machine::Machine,
    pictures::Pictures,
    program::LoadedProgram,
    tracing::Tracing,
    values::{Input, keyword, words},
    workflow::Workflow,
};

/// The timeline of a program with up to this many calls is drawn in no noticeable time.
const ALWAYS_DRAWN: u64 = 20_000;

/// What [`simulate()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Examples:
  lanecast simulate pipeline.toml --profile h100
  lanecast simulate pipeline.toml --profile a100 --set link.lanes=8 --html report.html
  lanecast simulate trace.json.gz --rewrite pinned --rewrite prefetch")]
#[serde(default)]
pub struct Simulate {
    /// A schedule or a trace; - for standard input
    #[serde(skip_serializing)]
    pub schedule: Input,
    /// Run every turn of every loop, even once it has settled
    #[arg(long)]
    pub exact: bool,
    /// Change the program first
    #[arg(long, value_name = "REWRITE", value_delimiter = ',', value_parser = keyword::<Rewrite>())]
    #[serde(deserialize_with = "words")]
    pub rewrite: Vec<Rewrite>,
    #[command(flatten)]
    #[serde(flatten)]
    pub tracing: Tracing,
    #[command(flatten)]
    #[serde(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    #[serde(flatten)]
    pub pictures: Pictures,
}

/// The result of [`simulate()`].
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Simulation {
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub interval: Interval,
}

/// Predicts the time of a schedule or a trace.
pub fn simulate(request: &Simulate, observer: &dyn Observer) -> Result<Answer<Simulation>, Error> {
    Workflow::run(request, observer, |workflow| {
        let Simulate { schedule, exact, rewrite, tracing, machine, pictures } = request;
        workflow.claim_pictures(pictures)?;
        let (program, profile) =
            LoadedProgram::load((schedule, "schedule"), tracing, rewrite, machine, workflow)?;

        workflow.begin("simulating")?;
        let run = if *exact { simulate_exact } else { lanecast_model::simulate };
        let outcome =
            run(&program.schedule, &profile).map_err(|mistake| program.blame(&mistake))?;
        let interval = Interval::around(outcome.total, &program.schedule, &profile);
        let report = Report::of_simulation(&outcome, interval, &profile);
        workflow.text_has_timeline |= program.schedule.calls() <= ALWAYS_DRAWN;
        workflow.show(program.schedule, profile);
        workflow.answer(Simulation { outcome, interval }, report)
    })
}
