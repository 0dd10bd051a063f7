//! `explain` says where a program's time goes and what to change, and can fail a check on that.

use clap::Args;
use lanecast_advisor::{Explanation, FindingKind, Rewrite};
use lanecast_model::{Profile, Time};
use lanecast_report::Report;
use lanecast_traces::Doubt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Error, ErrorKind, Observer, gate,
    machine::Machine,
    pictures::Pictures,
    program::LoadedProgram,
    tracing::Tracing,
    values::{Input, keyword, words},
    workflow::Workflow,
};

/// What [`explain()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Examples:
  lanecast explain program.toml --profile h100
  lanecast explain trace.json.gz --step 5 --html report.html
  lanecast explain trace.json.gz --fail-on pageable-copy,data-race --budget 120ms")]
#[serde(default)]
pub struct Explain {
    /// A schedule or a trace; - for standard input
    #[serde(skip_serializing)]
    pub schedule: Input,
    /// Exit with status 1 if there is a finding or a step of the plan of one of these kinds
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = keyword::<FindingKind>())]
    #[serde(deserialize_with = "words", skip_serializing)]
    pub fail_on: Vec<FindingKind>,
    /// Exit with status 1 if the predicted time is longer
    #[arg(long, value_name = "TIME")]
    #[serde(skip_serializing)]
    pub budget: Option<Time>,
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

/// Says where a program's time goes, and what to change.
pub fn explain(request: &Explain, observer: &dyn Observer) -> Result<Answer<Explanation>, Error> {
    Workflow::run(request, observer, |workflow| {
        let Explain { schedule, rewrite, tracing, machine, pictures, .. } = request;
        workflow.claim_pictures(pictures)?;
        let (mut program, profile) =
            LoadedProgram::load((schedule, "schedule"), tracing, rewrite, machine, workflow)?;

        request.refuse_blind_checks(&program, &profile)?;
        workflow.begin("simulating")?;
        // This spares the advisor a copy of a large program.
        program.schedule.mark_sites();
        let explanation = lanecast_advisor::explain(&program.schedule, &profile)
            .map_err(|mistake| program.blame(&mistake))?;
        let report = Report::of_explanation(&explanation, &profile);
        let failed_check = request.check(&explanation, &program.doubts)?;
        workflow.show(program.schedule, profile);
        Ok(Answer { failed_check, ..workflow.answer(explanation, report)? })
    })
}

impl Explain {
    fn refuse_blind_checks(&self, program: &LoadedProgram, profile: &Profile) -> Result<(), Error> {
        for kind in &self.fail_on {
            if let Some(reason) = kind.why_unseen(&program.schedule, profile) {
                return Err(gate::cannot_check(&format!("--fail-on {kind}"), reason));
            }
        }
        match (self.budget, self.fail_on.is_empty()) {
            (None, true) => Ok(()),
            (None, false) => gate::refuse_misfit("--fail-on", program, profile),
            (Some(_), _) => gate::refuse_misfit("--budget", program, profile),
        }
    }

    /// Gives the failure, if there is one.
    fn check(&self, explanation: &Explanation, doubts: &[Doubt]) -> Result<Option<Error>, Error> {
        let Explanation { total, findings, plan, .. } = explanation;
        let all = || findings.iter().chain(plan.steps.iter().map(|step| &step.finding));
        let found = self.fail_on.iter().filter(|&&kind| all().any(|found| found.kind == kind));
        let mut failures: Vec<String> = found.map(|kind| format!("found `{kind}`")).collect();
        if let Some(budget) = self.budget.filter(|budget| total > budget) {
            failures.push(format!(
                "the predicted {total} is {} over the budget of {budget}",
                *total - budget
            ));
        }
        if !failures.is_empty() {
            return Ok(Some(Error::new(ErrorKind::Check, failures.join("; "))));
        }
        let is_in_doubt =
            |doubt: &&Doubt| self.budget.is_some_and(|budget| total.scaled(doubt.factor) > budget);
        doubts
            .iter()
            .find(is_in_doubt)
            .map_or(Ok(None), |doubt| Err(gate::in_doubt("--budget", [doubt])))
    }
}
