//! Reads a program from a schedule or a trace, and readies it for a machine.

use lanecast_advisor::{MemoryNeed, Rewrite};
use lanecast_model::{Op, Profile, Schedule};
use lanecast_traces::{Doubt, Import};

use crate::{
    Error, files::Document, kernel_notes, machine::Machine, timed_on::Timing, tracing::Tracing,
    values::Input, workflow::Workflow,
};

pub(crate) struct LoadedProgram {
    pub(crate) schedule: Schedule,

    /// The evidence in its trace against its time.
    pub(crate) doubts: Vec<Doubt>,
    /// What messages call it.
    place: String,
    /// The file, while the schedule is still as it stands there.
    document: Option<Document>,
}

/// What a file holds that may be a trace.
pub(crate) enum Contents {
    Trace(Box<LoadedProgram>),
    Document(Document),
}

impl Contents {
    pub(crate) fn read(
        (given, option): (&Input, &str),
        tracing: &Tracing,
        workflow: &mut Workflow,
    ) -> Result<Self, Error> {
        workflow.begin("reading")?;
        let (input, place) = (workflow.files.open(given, option)?, given.called(option));
        if input.is_trace() {
            let Import { schedule, doubts, .. } = workflow.import(input, tracing)?;
            return Ok(Self::Trace(
                LoadedProgram { schedule, doubts, place, document: None }.into(),
            ));
        }
        if let Some(options) = tracing.given() {
            return Err(Error::in_file(&place, format!("this is a schedule, and {options}")));
        }
        input.document().map(Self::Document)
    }
}

impl LoadedProgram {
    /// A program after its rewrites, with the one machine that it is to run on.
    pub(crate) fn load(
        (given, option): (&Input, &str),
        tracing: &Tracing,
        rewrites: &[Rewrite],
        machine: &Machine,
        workflow: &mut Workflow,
    ) -> Result<(Self, Profile), Error> {
        let mut program = Self::read((given, option), tracing, workflow)?;
        let base = machine.base(program.traced_machine(), workflow)?;
        let variant = machine.overridden(&base)?;
        variant.check_ranks(Some(&program.schedule))?;
        let mut profile = variant.machine();
        workflow.warn(note_on_unknown_gpu(&profile));
        let timing = program.timing(&base);
        let has_real_kernels = program
            .schedule
            .written_ops()
            .filter_map(Op::kernel)
            .any(|kernel| kernel.real && !kernel.work.is_untimed());
        let (timed_on, note) = timing.towards(&base, &profile, machine.keep_kernel_times);
        workflow.warn(note.filter(|_| has_real_kernels));
        workflow.warn(kernel_notes::on_lacking_precision(&program.schedule, &profile.gpu));
        if let misfits @ 1.. = variant.carry(&mut program.schedule, &timed_on) {
            let model = &profile.gpu.model;
            workflow.warn([format!("The blocks of {misfits} kernels would not fit {model}, so these are taken to fill it.")]);
        }
        program.rewrite(rewrites, &mut profile, workflow);
        workflow.warn(note_on_memory(&program.schedule, &profile));
        Ok((program, profile))
    }

    pub(crate) fn read(
        given: (&Input, &str),
        tracing: &Tracing,
        workflow: &mut Workflow,
    ) -> Result<Self, Error> {
        match Contents::read(given, tracing, workflow)? {
            Contents::Trace(program) => Ok(*program),
            Contents::Document(document) => {
                Ok(Self::of_schedule(document.schedule()?, document, workflow))
            }
        }
    }

    pub(crate) fn of_schedule(
        schedule: Schedule,
        document: Document,
        workflow: &mut Workflow,
    ) -> Self {
        workflow.warn(kernel_notes::on_uncosted_operators(schedule.written_ops()));
        Self {
            schedule,
            doubts: Vec::new(),
            place: document.place.clone(),
            document: Some(document),
        }
    }

    pub(crate) fn timing(&mut self, profile: &Profile) -> Timing {
        let is_traced = self.schedule.is_traced();
        let Schedule { recorded_on, recorded_machine, .. } = &mut self.schedule;
        Timing::identify(recorded_on, recorded_machine, is_traced, profile)
    }

    /// The machine that its trace was recorded on, as far as that tells.
    pub(crate) fn traced_machine(&self) -> Option<&Profile> {
        self.schedule.recorded_profile.as_deref()
    }

    fn rewrite(&mut self, rewrites: &[Rewrite], profile: &mut Profile, workflow: &mut Workflow) {
        if !rewrites.is_empty() {
            workflow.warn(Rewrite::apply_all(rewrites, &mut self.schedule, profile));
            self.document = None;
        }
    }

    /// Places a mistake that came up while the schedule ran.
    pub(crate) fn blame(&self, mistake: &lanecast_model::Error) -> Error {
        match &self.document {
            Some(document) => document.blame(mistake),
            None => Error::in_file(&self.place, mistake),
        }
    }
}

fn note_on_unknown_gpu(profile: &Profile) -> Option<String> {
    let assumed = &profile.gpu.model;
    profile.source.guesses_gpu().then(|| {
        format!("The trace does not say which GPU it is from. An {assumed} is assumed, and no advice rests on its size; --profile names another.")
    })
}

fn note_on_memory(schedule: &Schedule, profile: &Profile) -> Option<String> {
    let shortage = MemoryNeed::shortage(schedule, profile)?;
    Some(format!(
        "The program does not fit: it needs {shortage}. The time is that of a machine with enough."
    ))
}
