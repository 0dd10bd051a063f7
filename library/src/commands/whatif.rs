mod machines;

use std::path::{Path, PathBuf};

use lanecast_advisor::{Axis, Rewrite, Search, Subject, Sweep, Upgrades};
use lanecast_model::Profile;
use lanecast_report::{Report, sweep_csv, upgrades_csv};
use serde::Serialize;

use self::machines::Machines;
use crate::{
    Answer, Error, Observer, job::Job, machine::Machine, options::Options, program::LoadedProgram,
    tracing::Tracing, workflow::Workflow,
};

/// What [`whatif()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Whatif {
    /// A schedule or a trace. Without one, `job` is tuned on each machine.
    pub schedule: Option<PathBuf>,
    /// Changes to make to that program first.
    pub rewrites: Vec<Rewrite>,
    /// The job, in place of a schedule.
    pub job: Job,
    /// The plans to try for the job.
    pub search: Search,
    /// How to read the trace.
    pub tracing: Tracing,
    /// The machine to start from.
    pub machine: Machine,
    /// What to vary. Without any, single upgrades are ranked.
    pub vary: Vec<Axis>,
    /// Where to write a self-contained page.
    pub html: Option<PathBuf>,
}

/// The result of [`whatif()`].
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Study {
    /// Each resource improved on its own.
    Upgrades(Upgrades),
    /// Every combination of the varied values.
    Sweep(Sweep),
}

impl Study {
    /// The figures, for a spreadsheet.
    pub fn to_csv(&self) -> String {
        match self {
            Self::Upgrades(upgrades) => upgrades_csv(upgrades),
            Self::Sweep(sweep) => sweep_csv(sweep),
        }
    }

    fn report(&self, profile: &Profile) -> Report {
        match self {
            Self::Upgrades(upgrades) => Report::of_upgrades(upgrades, profile),
            Self::Sweep(sweep) => Report::of_sweep(sweep, profile),
        }
    }
}

/// Predicts what other hardware would buy.
pub fn whatif(request: &Whatif, observer: &dyn Observer) -> Result<Answer<Study>, Error> {
    Workflow::run(observer, |workflow| {
        request.refuse_ignored_options()?;
        workflow.options = request.options();
        let html = workflow.files.claim_optional(&request.html)?;
        let (study, profile) = match &request.schedule {
            Some(path) => study_program(path, request, workflow)?,
            None => study_job(request, workflow)?,
        };
        let report = study.report(&profile);
        let answer = workflow.answer(study, report).resting_on(&profile);
        if let Some(file) = html {
            file.write_page(&answer.report)?;
        }
        Ok(answer)
    })
}

impl Whatif {
    fn options(&self) -> Options {
        let axes = self.vary.iter().map(|axis| format!("{}={}", axis.key, axis.values.join(",")));
        Options::default()
            .repeated("vary", axes)
            .rewrites(&self.rewrites)
            .machine(&self.machine)
            .job(&self.job)
            .search(&self.search)
            .tracing(&self.tracing)
    }

    fn refuse_ignored_options(&self) -> Result<(), Error> {
        let has_job = self.job != Job::default() || self.search != Search::default();
        if self.schedule.is_some() && has_job {
            return Err(Error::input("give a schedule or the options of a pipeline, not both"));
        }
        if self.schedule.is_none() && !self.rewrites.is_empty() {
            return Err(Error::input(
                "--rewrite changes a schedule or a trace; for a pipeline, use --memory or --graph",
            ));
        }
        if let Some(rewrite) = self.rewrites.iter().find(|rewrite| rewrite.changes_machine()) {
            return Err(Error::input(format!(
                "--rewrite {rewrite} changes the machine, which whatif does with --set and --vary"
            )));
        }
        for (key, _) in &self.machine.set {
            if self.vary.iter().any(|axis| axis.key.eq_ignore_ascii_case(key.trim())) {
                return Err(Error::input(format!("`{key}` is in both --set and --vary")));
            }
        }
        Ok(())
    }
}

fn study_program(
    path: &Path,
    request: &Whatif,
    workflow: &mut Workflow,
) -> Result<(Study, Profile), Error> {
    let mut program = LoadedProgram::read(path, &request.tracing, workflow)?;
    let mut machines = Machines::load(request, program.traced_machine.clone(), workflow)?;
    for profile in machines.all() {
        workflow.warn(program.give_enough_gpus(profile));
    }
    let timing = program.timing(&machines.base);
    let is_unsaid = timing.name.is_none();
    workflow.warn(machines.notes_on_moving(timing));
    if is_unsaid && machines.vary_the_gpu() {
        workflow.warn(machines.note_on_written_kernels(&program.schedule));
    }
    program.rewrite(&request.rewrites, &mut machines.base, workflow);

    let study = machines.study(Subject::Schedule(&program.schedule), workflow);
    // A sweep's mistake is as likely in a value as in the file.
    let blame =
        |mistake| if request.vary.is_empty() { program.blame(&mistake) } else { mistake.into() };
    Ok((study.map_err(blame)?, machines.base))
}

fn study_job(request: &Whatif, workflow: &mut Workflow) -> Result<(Study, Profile), Error> {
    let mut job = request.job.load(&request.tracing, workflow)?;
    let machines = Machines::load(request, job.traced_machine.clone(), workflow)?;
    let timing = job.timing(&machines.base);
    let is_unsaid = timing.name.is_none();
    workflow.warn(machines.notes_on_moving(timing));
    if is_unsaid && machines.vary_the_gpu() {
        workflow.warn(machines.note_on_unnamed_gpu());
    }
    let study = machines.study(Subject::Pipeline(&job.pipeline, &request.search), workflow)?;
    Ok((study, machines.base))
}
