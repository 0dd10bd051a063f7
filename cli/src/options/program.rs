use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use clap::Args;
use lanecast_advisor::Rewrite;
use lanecast_model::{Error, Profile, Schedule, Time};
use lanecast_traces::{Selection, transplant};

use super::MachineOptions;
use crate::{
    failure::Failure,
    input::{Document, Input},
    output::Console,
};

#[derive(Args)]
#[command(next_help_heading = "Part of a trace")]
pub struct TraceOptions {
    /// Only this GPU
    #[arg(long, value_name = "N")]
    device: Option<u32>,
    /// Only the calls in this profiler step
    #[arg(long, value_name = "N", conflicts_with = "range")]
    step: Option<u64>,
    /// Only the calls in the first NVTX range or annotation of this name
    #[arg(long, value_name = "NAME")]
    range: Option<String>,
    /// Only the calls in this time, such as 10ms..25ms, from the first call or the range's start
    #[arg(long, value_name = "FROM..TO", value_parser = time_range)]
    time_range: Option<Range<Time>>,
}

impl TraceOptions {
    pub fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        selection.device = self.device;
        selection.time = self.time_range.clone();
        selection.range =
            self.step.map(|step| format!("ProfilerStep#{step}")).or_else(|| self.range.clone());
        selection
    }
}

fn time_range(text: &str) -> Result<Range<Time>, String> {
    let (from, to) = text.split_once("..").ok_or("write it like `10ms..25ms`")?;
    let time = |text: &str, open: Time| match text.trim() {
        "" => Ok(open),
        "0" => Ok(Time::ZERO),
        text => text.parse().map_err(|error: lanecast_model::UnitError| error.to_string()),
    };
    Ok(time(from, Time::ZERO)?..time(to, Time::MAX)?)
}

#[derive(Args)]
pub struct ProgramOptions {
    /// Change the program first: pinned, graph or prefetch
    #[arg(long, value_name = "REWRITE", value_delimiter = ',')]
    rewrite: Vec<Rewrite>,
    #[command(flatten)]
    pub trace: TraceOptions,
}

/// A schedule from a file or a trace, and the machine to run it on.
pub struct Program {
    pub schedule: Schedule,
    pub profile: Profile,
    pub warnings: Vec<String>,
    path: PathBuf,
    /// The file, while the schedule is still as it stands there.
    document: Option<Document>,
}

impl ProgramOptions {
    /// `fallback` is the machine if neither the options nor a trace name one.
    pub fn load(
        &self,
        path: &Path,
        machine: &MachineOptions,
        fallback: Option<Profile>,
        console: &Console,
    ) -> Result<Program, Failure> {
        console.progress.stage("reading");
        let (input, selection) = (Input::open(path)?, self.trace.selection());
        let mut program = if input.is_trace() {
            let trace = input.import(&selection)?;
            let (gpus, mut warnings) = (trace.profile.gpu.count, trace.warnings);
            let mut profile = machine.load(Some(trace.profile))?;
            if profile.gpu.count < gpus {
                warnings.push(format!("The trace uses {gpus} GPUs, so the profile's GPU is taken {gpus} times; --device chooses one."));
                profile.gpu.count = gpus;
            }
            Program {
                schedule: trace.schedule,
                profile,
                warnings,
                path: path.into(),
                document: None,
            }
        } else if selection == Selection::default() {
            let document = input.document()?;
            let schedule = document.parse(Schedule::parse)?;
            Program {
                schedule,
                profile: machine.load(fallback)?,
                warnings: Vec::new(),
                path: path.into(),
                document: Some(document),
            }
        } else {
            return Err(Failure::in_file(
                path,
                "this is a schedule, and only a part of a trace can be chosen",
            ));
        };
        program.warnings.extend(transplant(&mut program.schedule, &program.profile));
        // Pinning comes first and capture last, since each makes way for the next.
        for rewrite in [Rewrite::Pinned, Rewrite::Prefetch, Rewrite::Graph]
            .into_iter()
            .filter(|rewrite| self.rewrite.contains(rewrite))
        {
            (program.schedule, program.document) = (rewrite.apply(&program.schedule), None);
        }
        console.warn(&program.warnings);
        console.progress.stage("simulating");
        Ok(program)
    }
}

impl Program {
    /// Places an error that came up while the schedule ran.
    pub fn blame(&self, error: &Error) -> Failure {
        self.document
            .as_ref()
            .map_or_else(|| Failure::in_file(&self.path, error), |document| document.blame(error))
    }
}
