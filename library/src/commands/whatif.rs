//! `whatif` predicts what other hardware would buy.

mod machines;
mod study;

use clap::Args;
use lanecast_advisor::{Axis, Choices, Price, Rewrite, Subject};
use lanecast_model::Profile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::machines::Machines;
pub use self::study::Study;
use crate::{
    Answer, Error, Observer,
    files::Document,
    job::Job,
    kernel_notes,
    layers::{note_on_precision, read_layers, timing_of},
    machine::Machine,
    program::{Contents, LoadedProgram},
    search::Search,
    tracing::Tracing,
    values::{Assignment, Destination, Input, assignments, keyword, words},
    workflow::Workflow,
};

/// What [`whatif()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Examples:
  lanecast whatif program.toml --profile a100
  lanecast whatif trace.json.gz --vary link.generation=3,4,5 --vary kernel.speed=1,2 --csv
  lanecast whatif trace.json.gz --vary profile=l40s,a100,h100 --vary host.speed=1,2
  lanecast whatif trace.json.gz --price l4=0.80,h100=3.00
  lanecast whatif layers.toml --vary profile=l4,a100,h100 --device-memory 12GiB
  lanecast whatif --input 1GiB --output 1GiB --kernel-time 20ms -p a100 --vary profile=a100,h100")]
#[serde(default)]
pub struct Whatif {
    /// A schedule, a trace or a layer file; without it, the pipeline options describe the job
    #[serde(skip_serializing)]
    pub schedule: Option<Input>,
    /// Sweep a profile parameter, kernel.speed, host.speed or profile [default: rank single upgrades]
    #[arg(long, value_name = "KEY=A,B,C")]
    #[serde(deserialize_with = "assignments")]
    pub vary: Vec<Axis>,
    /// What each profile's machine costs for an hour; adds the job's cost, and names the cheapest
    #[arg(long, value_name = "PROFILE=PRICE", value_delimiter = ',')]
    #[serde(deserialize_with = "words")]
    pub price: Vec<Price>,
    /// Print CSV in place of text
    #[arg(long)]
    #[serde(skip)]
    pub csv: bool,
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    pub html: Option<Destination>,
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
    pub job: Job,
    #[command(flatten)]
    #[serde(flatten)]
    pub search: Search,
}

/// Predicts what other hardware would buy.
pub fn whatif(request: &Whatif, observer: &dyn Observer) -> Result<Answer<Study>, Error> {
    Workflow::run(request, observer, |workflow| {
        request.refuse_ignored_options()?;
        workflow.claim_page(&request.html)?;
        let axes = Price::axes_for(&request.price, &request.vary)?;
        let (mut study, profile) = match &request.schedule {
            Some(given) => match Contents::read((given, "schedule"), &request.tracing, workflow)? {
                Contents::Trace(program) => study_program(*program, request, &axes, workflow)?,
                Contents::Document(file) => study_file(file, request, &axes, workflow)?,
            },
            None => study_job(request, &axes, workflow)?,
        };
        if let Study::Sweep(sweep) = &mut study {
            sweep.price(&request.price);
        }
        let report = study.report(&profile);
        workflow.rest_on(&profile);
        workflow.answer(study, report)
    })
}

impl Whatif {
    fn refuse_ignored_options(&self) -> Result<(), Error> {
        let only_a_cap = Job { device_memory: self.job.device_memory, ..Job::default() };
        let has_job = self.job != only_a_cap || self.search != Search::default();
        if self.schedule.is_some() && has_job {
            return Err(Error::input("give a schedule or the options of a pipeline, not both"));
        }
        if self.schedule.is_none() && !self.rewrite.is_empty() {
            return Err(Error::input(
                "--rewrite changes a schedule or a trace; for a pipeline, use --memory or --graph",
            ));
        }
        if let Some(rewrite) = self.rewrite.iter().find(|rewrite| rewrite.changes_machine()) {
            return Err(Error::input(format!(
                "--rewrite {rewrite} changes the machine, which whatif does with --set and --vary"
            )));
        }
        for Assignment { key, .. } in &self.machine.set {
            if self.vary.iter().any(|axis| axis.key.eq_ignore_ascii_case(key.trim())) {
                return Err(Error::input(format!("`{key}` is in both --set and --vary")));
            }
        }
        Ok(())
    }
}

fn study_file(
    file: Document,
    request: &Whatif,
    axes: &[Axis],
    workflow: &mut Workflow,
) -> Result<(Study, Profile), Error> {
    match file.schedule() {
        Err(_) if file.is_layer_file() => study_layers(&file, request, axes, workflow),
        schedule => {
            let program = LoadedProgram::of_schedule(schedule?, file, workflow);
            study_program(program, request, axes, workflow)
        }
    }
}

fn study_program(
    mut program: LoadedProgram,
    request: &Whatif,
    axes: &[Axis],
    workflow: &mut Workflow,
) -> Result<(Study, Profile), Error> {
    if request.job.device_memory.is_some() {
        return Err(Error::input(
            "--device-memory caps a pipeline or a layer file, and not a schedule",
        ));
    }
    let machines = Machines::load(&request.machine, axes, program.traced_machine(), workflow)?;
    let timing = program.timing(&machines.base);
    let is_unsaid = timing.name.is_none();
    workflow.warn(machines.notes_on_moving(timing));
    if is_unsaid && machines.vary_the_gpu() {
        workflow.warn(machines.note_on_written_kernels(&program.schedule));
    }
    for profile in machines.studied() {
        workflow.warn(kernel_notes::on_lacking_precision(&program.schedule, &profile.gpu));
    }
    if !request.rewrite.is_empty() {
        let (mut schedule, mut profile) = (program.schedule.clone(), machines.changed.machine());
        workflow.warn(Rewrite::apply_all(&request.rewrite, &mut schedule, &mut profile));
    }

    let study = machines.study(
        Subject::Schedule(&program.schedule),
        &request.rewrite,
        workflow.begin_counted("simulating")?,
    );
    // A sweep's mistake is as likely in a value as in the file.
    let blame = |mistake| {
        if axes.is_empty() && request.rewrite.is_empty() {
            program.blame(&mistake)
        } else {
            mistake.into()
        }
    };
    Ok((study.map_err(blame)?, machines.changed.profile))
}

fn study_layers(
    file: &Document,
    request: &Whatif,
    axes: &[Axis],
    workflow: &mut Workflow,
) -> Result<(Study, Profile), Error> {
    if !request.rewrite.is_empty() {
        return Err(Error::input("--rewrite changes a schedule or a trace, and not a layer file"));
    }
    let mut layers = read_layers(file, workflow)?;
    let machines = Machines::load(&request.machine, axes, None, workflow)?;
    if let Some(timing) = timing_of(&mut layers, &machines.base) {
        workflow.warn(machines.notes_on_job(timing));
    }
    for profile in machines.studied() {
        workflow.warn(note_on_precision(&layers, profile));
    }
    let choices = Choices { device_memory: request.job.device_memory, ..Choices::default() };
    let study = machines.study(
        Subject::Layers(&layers, &choices),
        &[],
        workflow.begin_counted("simulating")?,
    )?;
    Ok((study, machines.changed.profile))
}

fn study_job(
    request: &Whatif,
    axes: &[Axis],
    workflow: &mut Workflow,
) -> Result<(Study, Profile), Error> {
    let mut job = request.job.load(&request.tracing, workflow)?;
    let machines = Machines::load(&request.machine, axes, job.traced_machine.as_ref(), workflow)?;
    workflow.warn(machines.notes_on_job(job.timing(&machines.base)));
    let study = machines.study(
        Subject::Pipeline(&job.pipeline, &request.search.choices()),
        &[],
        workflow.begin_counted("simulating")?,
    )?;
    Ok((study, machines.changed.profile))
}
