//! `explain` says where a program's time goes and what to change, and can fail a check on that.

use clap::Args;
use lanecast_advisor::{Explanation, FindingKind, Rewrite};
use lanecast_model::Time;
use lanecast_report::Report;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Error, ErrorKind, Observer,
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
    /// Exit with status 1 if there is a finding of one of these kinds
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
        let (program, profile) =
            LoadedProgram::load((schedule, "schedule"), tracing, rewrite, machine, workflow)?;

        workflow.begin("simulating")?;
        let explanation = lanecast_advisor::explain(&program.schedule, &profile)
            .map_err(|mistake| program.blame(&mistake))?;
        let report = Report::of_explanation(&explanation, &profile);
        let failed_check = request.check(&explanation).err();
        workflow.show(program.schedule, profile);
        Ok(Answer { failed_check, ..workflow.answer(explanation, report)? })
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
