use std::path::PathBuf;

use lanecast_advisor::{Explanation, FindingKind, Rewrite};
use lanecast_model::Time;
use lanecast_report::Report;

use crate::{
    Answer, Error, ErrorKind, Observer, machine::Machine, options::Options, pictures::Pictures,
    program::LoadedProgram, tracing::Tracing, workflow::Workflow,
};

/// What [`explain()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Explain {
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
    /// A finding of one of these kinds is a [failed check](Answer::failed_check).
    pub fail_on: Vec<FindingKind>,
    /// So is a predicted time over this.
    pub budget: Option<Time>,
}

/// Says where a program's time goes, and what to change.
pub fn explain(request: &Explain, observer: &dyn Observer) -> Result<Answer<Explanation>, Error> {
    Workflow::run(observer, |workflow| {
        let Explain { schedule: path, tracing, rewrites, machine, pictures, .. } = request;
        workflow.options = Options::default().rewrites(rewrites).machine(machine).tracing(tracing);
        let pictures = pictures.claim(&mut workflow.files)?;
        let (program, profile) = LoadedProgram::load(path, tracing, rewrites, machine, workflow)?;

        workflow.begin("simulating");
        let explanation = lanecast_advisor::explain(&program.schedule, &profile)
            .map_err(|mistake| program.blame(&mistake))?;
        let interval = explanation.interval;

        let report = || Report::of_explanation(&explanation, &profile);
        let page = pictures.draw(report, program.schedule, &profile, workflow)?;
        let mut answer =
            workflow.answer_on(explanation, page).within(interval).resting_on(&profile);
        answer.failed_check = request.check(&answer.result).err();
        Ok(answer)
    })
}

impl Explain {
    fn check(&self, Explanation { total, findings, .. }: &Explanation) -> Result<(), Error> {
        let found =
            self.fail_on.iter().filter(|&&kind| findings.iter().any(|found| found.kind == kind));
        let mut failures: Vec<String> = found.map(|kind| format!("found `{kind}`")).collect();
        if let Some(budget) = self.budget.filter(|budget| total > budget) {
            failures.push(format!(
                "the predicted {total} is {} over the budget of {budget}",
                *total - budget
            ));
        }
        if failures.is_empty() {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Check, failures.join("; ")))
        }
    }
}
