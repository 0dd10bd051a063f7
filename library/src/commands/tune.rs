use std::path::PathBuf;

use lanecast_advisor::{Pipeline, Search, Tuning};
use lanecast_model::{ErrorSource, Profile};
use lanecast_report::Report;
use lanecast_validation::{Bench, Rounds, measure};

use crate::{
    Answer, Error, Observer,
    job::{Job, LoadedJob},
    machine::Machine,
    options::Options,
    pictures::Pictures,
    tracing::Tracing,
    workflow::Workflow,
};

/// Verifying measures this many points of the curve on each side of the winner.
const NEIGHBOURS: usize = 2;

/// What [`tune()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Tune {
    /// The job.
    pub job: Job,
    /// How to read the job's trace.
    pub tracing: Tracing,
    /// The machine to run it on.
    pub machine: Machine,
    /// The plans to try.
    pub search: Search,
    /// Whether to measure the winner and its neighbours on this machine's GPU.
    pub verify: bool,
    /// Where to write the winner as a schedule.
    pub emit: Option<PathBuf>,
    /// The pictures to make of the winner.
    pub pictures: Pictures,
}

/// Finds the best chunk size, stream count and issue order for a job.
pub fn tune(request: &Tune, observer: &dyn Observer) -> Result<Answer<Tuning>, Error> {
    Workflow::run(observer, |workflow| {
        workflow.options = Options::default()
            .machine(&request.machine)
            .job(&request.job)
            .search(&request.search)
            .tracing(&request.tracing)
            .flag("verify", request.verify);
        let emit = workflow.files.claim_optional(&request.emit)?;
        let pictures = request.pictures.claim(&mut workflow.files)?;
        let mut job = request.job.load(&request.tracing, workflow)?;
        let mut profile = request.machine.load(job.traced_machine.clone(), workflow)?;
        let timing = job.timing(&profile).kept(request.machine.keep_kernel_times);
        let LoadedJob { mut pipeline, trace_deviation, .. } = job;
        pipeline.check()?;
        pipeline.follow(&timing.on, &profile);
        workflow.warn(timing.note(&profile));
        // The job is known no better than the trace that it is read from.
        profile.uncertainty.raise_to(ErrorSource::Residual, trace_deviation);
        let bench = request.verify.then(Bench::open).transpose()?;

        workflow.begin("searching");
        let mut tuning = lanecast_advisor::tune(&pipeline, &request.search, &profile)?;
        if let Some(mut bench) = bench {
            verify(&mut tuning, &pipeline, &profile, &mut bench, workflow)?;
        }

        let winner = pipeline.schedule(&tuning.best.plan, &profile);
        let report = || Report::of_tuning(&tuning, &profile);
        let page = pictures.draw(report, winner.clone(), &profile, workflow)?;
        if let Some(file) = emit {
            workflow.warn(file.write_schedule(winner)?);
        }
        let interval = tuning.interval;
        Ok(workflow.answer_on(tuning, page).within(interval).resting_on(&profile))
    })
}

fn verify(
    tuning: &mut Tuning,
    pipeline: &Pipeline,
    profile: &Profile,
    bench: &mut Bench,
    workflow: &mut Workflow,
) -> Result<(), Error> {
    let best = tuning.curve.iter().position(|point| point.candidate == tuning.best).unwrap_or(0);
    let end = tuning.curve.len().min(best + NEIGHBOURS + 1);
    let near = &mut tuning.curve[best.saturating_sub(NEIGHBOURS)..end];

    let plans = near.iter().map(|point| point.candidate.plan);
    let schedules =
        plans.map(|plan| (plan.to_string(), pipeline.schedule(&plan, profile))).collect();
    let set = measure(bench, schedules, Rounds::default(), workflow.begin_counted("measuring"))?;
    workflow.warn(set.warnings());
    for (point, case) in near.iter_mut().zip(&set.cases) {
        point.measured_us = Some(case.measured_us());
    }
    Ok(())
}
