//! `tune` finds the best chunk size, stream count and issue order for a job, and can measure it.

use clap::Args;
use lanecast_advisor::{Pipeline, Tuning};
use lanecast_model::{ErrorSource, Profile};
use lanecast_report::Report;
use lanecast_validation::{Bench, Rounds, measure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Error, Observer,
    job::{Job, LoadedJob},
    machine::Machine,
    pictures::Pictures,
    search::Search,
    tracing::Tracing,
    values::Destination,
    workflow::Workflow,
};

/// Verifying measures this many points of the curve on each side of the winner.
const NEIGHBOURS: usize = 2;

/// What [`tune()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Examples:
  lanecast tune --profile h100 --input 256MiB --output 256MiB --kernel-time 5ms
  lanecast tune --profile h100 --input 128MiB --output 128MiB --sample 128MiB=3.3ms,8MiB=192us,1MiB=98us --issue-time 90us
  lanecast tune --trace unchunked.json.gz
  lanecast tune --profile a100-x8 --pipeline job.toml --all --emit best.toml")]
#[serde(default)]
pub struct Tune {
    /// Write the best plan as a schedule
    #[arg(long, value_name = "FILE")]
    pub emit: Option<Destination>,
    /// Write the best plan as a file for `lanecast::load_plan`
    #[arg(long, value_name = "FILE")]
    pub save_plan: Option<Destination>,
    /// Measure the best plan and its neighbours on this machine's GPU, with stand-ins for the kernels
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    #[serde(flatten)]
    pub job: Job,
    #[command(flatten)]
    #[serde(flatten)]
    pub tracing: Tracing,
    #[command(flatten)]
    #[serde(flatten)]
    pub search: Search,
    #[command(flatten)]
    #[serde(flatten)]
    pub pictures: Pictures,
}

/// Finds the best chunk size, stream count and issue order for a job.
pub fn tune(request: &Tune, observer: &dyn Observer) -> Result<Answer<Tuning>, Error> {
    Workflow::run(request, observer, |workflow| {
        let emit = workflow.files.claim_optional(&request.emit)?;
        let plan_file = workflow.files.claim_optional(&request.save_plan)?;
        workflow.claim_pictures(&request.pictures)?;
        let mut job = request.job.load(&request.tracing, workflow)?;
        let base = request.machine.base(job.traced_machine.as_ref(), workflow)?;
        let variant = request.machine.overridden(&base)?;
        variant.check_ranks(None)?;
        let mut profile = variant.machine();
        let (timed_on, note) =
            job.timing(&base).towards(&base, &profile, request.machine.keep_kernel_times);
        let LoadedJob { mut pipeline, trace_deviation, framework, .. } = job;
        pipeline.check()?;
        variant.carry_job(&mut pipeline, &timed_on);
        workflow.warn(note);
        // The job is known no better than the trace that it is read from.
        profile.uncertainty.raise_to(ErrorSource::Residual, trace_deviation);
        let bench = request.verify.then(Bench::open).transpose()?;

        workflow.begin("searching")?;
        let mut tuning = lanecast_advisor::tune(&pipeline, &request.search.choices(), &profile)?;
        if let Some(mut bench) = bench {
            verify(&mut tuning, &pipeline, &profile, &mut bench, workflow)?;
        }

        let winner = pipeline.schedule(&tuning.best.plan, &profile);
        if let Some(file) = emit {
            workflow.warn(file.write_schedule(winner.clone())?);
        }
        if let Some(file) = plan_file {
            file.write_text(&tuning.best.plan.to_file(&pipeline)?)?;
        }
        let report = Report::of_tuning(&tuning, &profile, framework);
        workflow.show(winner, profile);
        workflow.answer(tuning, report)
    })
}

fn verify(
    tuning: &mut Tuning,
    pipeline: &Pipeline,
    profile: &Profile,
    bench: &mut Bench,
    workflow: &mut Workflow,
) -> Result<(), Error> {
    let best = tuning.curve.iter().position(|point| *point == tuning.best).unwrap_or(0);
    let end = tuning.curve.len().min(best + NEIGHBOURS + 1);
    let near = &mut tuning.curve[best.saturating_sub(NEIGHBOURS)..end];

    let plans = near.iter().map(|point| point.plan);
    let schedules =
        plans.map(|plan| (plan.to_string(), pipeline.schedule(&plan, profile))).collect();
    let set = measure(bench, schedules, Rounds::default(), workflow.begin_counted("measuring")?)?;
    workflow.warn(set.warnings());
    for (point, case) in near.iter_mut().zip(&set.cases) {
        point.measured_us = Some(case.measured_us());
    }
    Ok(())
}
