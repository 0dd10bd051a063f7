//! Makes a pipeline of a file, a trace and options.

use clap::Args;
use lanecast_advisor::{Order, Pipeline, Sample};
use lanecast_model::{Bytes, ErrorSource, Framework, Profile, RecordedMachine, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error,
    files::Files,
    machine::named_profile,
    timed_on::Timing,
    tracing::Tracing,
    values::{Input, keyword, parsed, words},
    workflow::Workflow,
};

#[derive(Debug, Clone, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Pipeline")]
#[serde(default)]
pub struct Job {
    /// A pipeline file; the options below override it
    #[arg(long, value_name = "FILE")]
    #[serde(skip_serializing)]
    pub pipeline: Option<Input>,
    /// A trace of the unchunked program, which gives the sizes, the kernels and the issue time; the
    /// options below override it
    #[arg(long, value_name = "FILE")]
    #[serde(skip_serializing)]
    pub trace: Option<Input>,
    /// All the data that goes to the GPU
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    pub input: Option<Bytes>,
    /// All the data that comes back
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    pub output: Option<Bytes>,
    /// The time of one kernel over the whole input
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub kernel_time: Option<Time>,
    /// The GPU's time for all the kernels of a chunk with this much input, such as 8MiB=192us; give
    /// it for several sizes
    #[arg(long, value_name = "SIZE=TIME", value_delimiter = ',')]
    #[serde(deserialize_with = "words")]
    pub sample: Vec<Sample>,
    /// The profile of the machine that the kernels were timed on; on another GPU they are scaled
    #[arg(long, value_name = "NAME|FILE")]
    pub recorded_on: Option<Input>,
    /// The host's whole time to issue one chunk [default: that of the CUDA calls]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub issue_time: Option<Time>,
    /// Input that each chunk copies beyond its own share
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    pub halo: Option<Bytes>,
    /// What each launched kernel takes on top, however small its chunk
    #[arg(long, value_name = "TIME")]
    pub kernel_fixed: Option<Time>,
    /// The kernels for each chunk, each with the whole --kernel-time [default: 1]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub kernels: Option<u32>,
    /// The grid over the whole input, which chunks divide [default: each chunk fills the GPU]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub blocks: Option<u64>,
    /// The threads in each of those blocks [default: 256]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub threads: Option<u32>,
    /// The host's own work for each chunk, on top of issuing it
    #[arg(long, value_name = "TIME")]
    pub host_time: Option<Time>,
    /// A buffer that is copied in first and that all streams read
    #[arg(long, value_name = "SIZE")]
    pub resident: Option<Bytes>,
    /// Make every chunk but the last a multiple of this
    #[arg(long, value_name = "SIZE")]
    pub align: Option<Bytes>,
    /// An order to try as well, and to choose in a tie
    #[arg(long, value_name = "ORDER", value_parser = keyword::<Order>())]
    pub prefer: Option<Order>,
    /// How often the job runs on the same arrays; each run then pays its share of the set-up, and
    /// ordinary memory may be registered [default: the set-up is not counted]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub runs: Option<u64>,
    /// The most memory to use on each GPU [default: all]
    #[arg(long, value_name = "SIZE")]
    pub device_memory: Option<Bytes>,
    /// The most host memory to pin
    #[arg(long, value_name = "SIZE")]
    pub pinned_memory: Option<Bytes>,
}

pub(crate) struct LoadedJob {
    pub(crate) pipeline: Pipeline,
    /// What its program is written with, if a trace tells.
    pub(crate) framework: Framework,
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
            return Ok(LoadedJob {
                pipeline,
                framework: Framework::Cuda,
                traced_machine: None,
                trace_deviation: 0.0,
            });
        };
        if self.pipeline.is_some() {
            return Err(Error::input("give --pipeline or --trace, not both"));
        }
        workflow.begin("reading")?;
        let input = workflow.files.open(path, "trace")?;
        let trace = workflow.import(input, tracing)?;
        let (pipeline, warnings) = Pipeline::from_program(&trace.schedule, &trace.profile)
            .map_err(|mistake| Error::in_file(&path.called("trace"), mistake))?;
        workflow.warn(warnings);
        Ok(LoadedJob {
            framework: trace.schedule.framework(),
            traced_machine: Some(pipeline.with_duplex_unknown(trace.profile)),
            trace_deviation: trace.schedule.uncertainty.deviation(ErrorSource::Total),
            pipeline: self.overridden(pipeline, &mut workflow.files)?,
        })
    }

    fn described(&self, files: &mut Files) -> Result<Pipeline, Error> {
        let is_timed = self.kernel_time.is_some() || !self.sample.is_empty();
        match (&self.pipeline, self.input, self.output) {
            (Some(path), ..) => files.read(path, "pipeline")?.pipeline(),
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
            let mut profile = named_profile(name, "recorded_on", files)?;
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
        pipeline.runs = self.runs.or(pipeline.runs);
        pipeline.prefer = self.prefer.or(pipeline.prefer);
        pipeline.device_memory = self.device_memory.or(pipeline.device_memory);
        pipeline.pinned_memory = self.pinned_memory.or(pipeline.pinned_memory);

        if self.kernel_time.is_some() {
            pipeline.samples.clear();
        }
        pipeline.add_samples(&self.sample);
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
