use std::path::PathBuf;

use lanecast_advisor::Rewrite;
use lanecast_model::{Interval, Outcome, simulate_exact};
use lanecast_report::Report;

use crate::{
    Answer, Error, Observer, machine::Machine, options::Options, pictures::Pictures,
    program::LoadedProgram, tracing::Tracing, workflow::Workflow,
};

/// What [`simulate()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Simulate {
    /// A schedule or a trace.
    pub schedule: PathBuf,
    /// How to read a trace.
    pub tracing: Tracing,
    /// Changes to make to the program first.
    pub rewrites: Vec<Rewrite>,
    /// The machine to run it on.
    pub machine: Machine,
    /// The pictures to make.
    pub pictures: Pictures,
    /// Whether to run every turn of every loop, even once it has settled.
    pub exact: bool,
}

/// Predicts the time of a schedule or a trace.
pub fn simulate(request: &Simulate, observer: &dyn Observer) -> Result<Answer<Outcome>, Error> {
    Workflow::run(observer, |workflow| {
        let Simulate { schedule: path, tracing, rewrites, machine, pictures, exact } = request;
        workflow.options = Options::default()
            .rewrites(rewrites)
            .machine(machine)
            .tracing(tracing)
            .flag("exact", *exact);
        let pictures = pictures.claim(&mut workflow.files)?;
        let (program, profile) = LoadedProgram::load(path, tracing, rewrites, machine, workflow)?;

        workflow.begin("simulating");
        let run = if *exact { simulate_exact } else { lanecast_model::simulate };
        let outcome =
            run(&program.schedule, &profile).map_err(|mistake| program.blame(&mistake))?;
        let interval = Interval::around(outcome.total, &program.schedule, &profile);

        let report = || Report::of_simulation(&outcome, interval, &profile);
        let page = pictures.draw(report, program.schedule, &profile, workflow)?;
        Ok(workflow.answer_on(outcome, page).within(interval).resting_on(&profile))
    })
}
