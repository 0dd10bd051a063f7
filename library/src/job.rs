//! Makes a pipeline of a file, a trace and options.

use std::path::PathBuf;

use lanecast_advisor::{Order, Pipeline, Sample};
use lanecast_model::{Bytes, ErrorSource, Profile, RecordedMachine, Time};

use crate::{
    Error, files::Files, machine::named_profile, timed_on::Timing, tracing::Tracing,
    workflow::Workflow,
};

/// A job to cut into chunks. The fields from `input` on override those of the [`Pipeline`] that
/// `pipeline` or `trace` gives.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Job {
    /// A pipeline file.
    pub pipeline: Option<PathBuf>,
    /// A trace of the unchunked program, in place of a pipeline file.
    pub trace: Option<PathBuf>,
    pub input: Option<Bytes>,
    pub output: Option<Bytes>,
    pub kernel_time: Option<Time>,
    pub samples: Vec<Sample>,
    /// The name or file of the profile of the machine that the kernels were timed on.
    pub recorded_on: Option<String>,
    pub issue_time: Option<Time>,
    pub halo: Option<Bytes>,
    pub kernel_fixed: Option<Time>,
    pub kernels: Option<u32>,
    pub blocks: Option<u64>,
    pub threads: Option<u32>,
    pub host_time: Option<Time>,
    pub resident: Option<Bytes>,
    pub align: Option<Bytes>,
    pub prefer: Option<Order>,
    pub device_memory: Option<Bytes>,
    pub pinned_memory: Option<Bytes>,
}

pub(crate) struct LoadedJob {
    pub(crate) pipeline: Pipeline,
    /// The machine that a trace was recorded on, as far as it tells.
    pub(crate) traced_machine: Option<Profile>,
    /// The deviation of the total time of the trace that the job is read from.
    pub(crate) trace_deviation: f64,
}

impl LoadedJob {
    pub(crate) fn timing(&mut self, profile: &Profile) -> Timing {
        let Pipeline { recorded_on, recorded_machine, .. } = &mut self.pipeline;
        Timing::identify(recorded_on, recorded_machine, self.traced_machine.is_some(), profile)
    }
}

impl Job {
    pub(crate) fn load(
        &self,
        tracing: &Tracing,
        workflow: &mut Workflow,
    ) -> Result<LoadedJob, Error> {
        let Some(path) = &self.trace else {
            if let Some(options) = tracing.given() {
                return Err(Error::input(format!("{options}, and there is no --trace")));
            }
            let pipeline =
                self.overridden(self.described(&mut workflow.files)?, &mut workflow.files)?;
            return Ok(LoadedJob { pipeline, traced_machine: None, trace_deviation: 0.0 });
        };
        if self.pipeline.is_some() {
            return Err(Error::input("give --pipeline or --trace, not both"));
        }
        workflow.begin("reading");
        let input = workflow.files.open(path)?;
        let trace = workflow.import(input, tracing)?;
        let (pipeline, warnings) = Pipeline::from_program(&trace.schedule, &trace.profile)
            .map_err(|mistake| Error::in_file(path, mistake))?;
        workflow.warn(warnings);
        Ok(LoadedJob {
            traced_machine: Some(pipeline.with_duplex_unknown(trace.profile)),
            trace_deviation: trace.schedule.uncertainty.deviation(ErrorSource::Total),
            pipeline: self.overridden(pipeline, &mut workflow.files)?,
        })
    }

    fn described(&self, files: &mut Files) -> Result<Pipeline, Error> {
        let is_timed = self.kernel_time.is_some() || !self.samples.is_empty();
        match (&self.pipeline, self.input, self.output) {
            (Some(path), ..) => files.read(path)?.pipeline(),
            (None, Some(input), Some(output)) if is_timed => {
                Ok(Pipeline::new(input, output, Time::ZERO))
            }
            _ => Err(Error::input(
                "describe the job with --input, --output and --kernel-time or --sample, with --pipeline FILE, or with --trace FILE",
            )),
        }
    }

    fn overridden(&self, mut pipeline: Pipeline, files: &mut Files) -> Result<Pipeline, Error> {
        if let Some(name) = &self.recorded_on {
            let mut profile = named_profile(name, files)?;
            lanecast_catalogue::complete(&mut profile.gpu);
            pipeline.recorded_machine = Some(RecordedMachine::of(&profile).into());
            pipeline.recorded_on = Some(profile.gpu.model);
        }
        if self.kernels.is_some() || self.blocks.is_some() {
            pipeline.drop_grids();
        }
        pipeline.input = self.input.unwrap_or(pipeline.input);
        pipeline.output = self.output.unwrap_or(pipeline.output);
        pipeline.kernels = self.kernels.unwrap_or(pipeline.kernels);
        pipeline.blocks = self.blocks.or(pipeline.blocks);
        pipeline.threads = self.threads.unwrap_or(pipeline.threads);
        pipeline.halo = self.halo.unwrap_or(pipeline.halo);
        pipeline.host_time = self.host_time.unwrap_or(pipeline.host_time);
        pipeline.resident = self.resident.unwrap_or(pipeline.resident);
        pipeline.align = self.align.unwrap_or(pipeline.align);
        pipeline.prefer = self.prefer.or(pipeline.prefer);
        pipeline.device_memory = self.device_memory.or(pipeline.device_memory);
        pipeline.pinned_memory = self.pinned_memory.or(pipeline.pinned_memory);

        if self.kernel_time.is_some() {
            pipeline.samples.clear();
        }
        pipeline.add_samples(&self.samples);
        pipeline.kernel_time = self.kernel_time.unwrap_or(pipeline.kernel_time);
        pipeline.kernel_fixed = self.kernel_fixed.unwrap_or(pipeline.kernel_fixed);
        if let Some(issue_time) = self.issue_time {
            pipeline.set_issue_time(issue_time);
        }
        if self.threads.is_some() && pipeline.blocks.is_none() {
            return Err(Error::input(
                "--threads is the size of each of the --blocks, and those are not given",
            ));
        }
        Ok(pipeline)
    }
}
