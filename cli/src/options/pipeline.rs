use std::path::PathBuf;

use clap::{ArgAction, Args};
use lanecast_advisor::{Buffering, Order, Pipeline, Sample, Search};
use lanecast_model::{Bytes, Profile, Time};
use lanecast_traces::{Selection, transplant};

use super::MachineOptions;
use crate::{
    failure::Failure,
    input::{Document, Input},
};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Pipeline")]
pub struct PipelineOptions {
    /// A pipeline file; the options below override it
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// A trace of the unchunked program, which gives the sizes, the kernels and the issue time; the
    /// options below override it
    #[arg(long, value_name = "FILE", conflicts_with = "pipeline")]
    trace: Option<PathBuf>,
    /// All the data that goes to the GPU
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    input: Option<Bytes>,
    /// All the data that comes back
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    output: Option<Bytes>,
    /// The time of one kernel over the whole input
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    kernel_time: Option<Time>,
    /// The GPU's time for all the kernels of a chunk with this much input, such as 8MiB=192us; give
    /// it for several sizes
    #[arg(long, value_name = "SIZE=TIME", value_delimiter = ',')]
    sample: Vec<Sample>,
    /// The host's whole time to issue one chunk [default: that of the CUDA calls]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    issue_time: Option<Time>,
    /// Input that each chunk copies beyond its own share
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    halo: Option<Bytes>,
    /// What each launched kernel takes on top, however small its chunk
    #[arg(long, value_name = "TIME")]
    kernel_fixed: Option<Time>,
    /// The kernels for each chunk, each with the whole --kernel-time [default: 1]
    #[arg(long, value_name = "N")]
    kernels: Option<u32>,
    /// The grid over the whole input, which chunks divide [default: each chunk fills the GPU]
    #[arg(long, value_name = "N")]
    blocks: Option<u64>,
    /// The threads in each of those blocks [default: 256]
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
    /// The host's own work for each chunk, on top of issuing it
    #[arg(long, value_name = "TIME")]
    host_time: Option<Time>,
    /// A buffer that is copied in first and that all streams read
    #[arg(long, value_name = "SIZE")]
    resident: Option<Bytes>,
    /// Make every chunk but the last a multiple of this
    #[arg(long, value_name = "SIZE")]
    align: Option<Bytes>,
    /// An order to try as well, and to choose in a tie
    #[arg(long, value_name = "ORDER")]
    prefer: Option<Order>,
    /// The most memory to use on each GPU [default: all]
    #[arg(long, value_name = "SIZE")]
    device_memory: Option<Bytes>,
    /// The most host memory to pin
    #[arg(long, value_name = "SIZE")]
    pinned_memory: Option<Bytes>,
}

impl PipelineOptions {
    /// The pipeline file or the trace, if there is one.
    pub fn file(&self) -> &[PathBuf] {
        if self.trace.is_some() { self.trace.as_slice() } else { self.pipeline.as_slice() }
    }

    /// The job, the machine and any warnings. `fallback` is the machine if nothing else names one.
    pub fn load(
        &self,
        machine: &MachineOptions,
        fallback: Option<Profile>,
        part: &Selection,
    ) -> Result<(Pipeline, Profile, Vec<String>), Failure> {
        let Some(path) = &self.trace else {
            return Ok((self.overridden(self.described()?), machine.load(fallback)?, Vec::new()));
        };
        let mut trace = Input::open(path)?.import(part)?;
        let (pipeline, mut warnings) = Pipeline::from_program(&trace.schedule, &trace.profile)
            .map_err(|error| Failure::in_file(path, error))?;
        let profile = machine.load(Some(pipeline.with_duplex_unknown(trace.profile)))?;
        warnings.extend(transplant(&mut trace.schedule, &profile));
        Ok((self.overridden(pipeline), profile, warnings))
    }

    fn described(&self) -> Result<Pipeline, Failure> {
        let is_timed = self.kernel_time.is_some() || !self.sample.is_empty();
        match (&self.pipeline, self.input, self.output) {
            (Some(path), ..) => Document::read(path)?.parse(Pipeline::parse),
            (None, Some(input), Some(output)) if is_timed => {
                Ok(Pipeline::new(input, output, Time::ZERO))
            }
            _ => Err(Failure::new(
                "describe the job with --input, --output and --kernel-time or --sample, with --pipeline FILE, or with --trace FILE",
            )),
        }
    }

    fn overridden(&self, mut pipeline: Pipeline) -> Pipeline {
        if self.kernels.is_some() || self.blocks.is_some() {
            pipeline.drop_grids();
        }
        macro_rules! overridden {
            ($($field:ident),+; $($optional:ident),+) => {
                $(pipeline.$field = self.$field.unwrap_or(pipeline.$field);)+
                $(pipeline.$optional = self.$optional.or(pipeline.$optional);)+
            };
        }
        overridden!(input, output, kernels, threads, halo, host_time, resident, align; blocks, prefer, device_memory, pinned_memory);
        if self.kernel_time.is_some() {
            pipeline.samples.clear();
        }
        pipeline.add_samples(&self.sample);
        pipeline.kernel_time = self.kernel_time.unwrap_or(pipeline.kernel_time);
        pipeline.kernel_fixed = self.kernel_fixed.unwrap_or(pipeline.kernel_fixed);
        if let Some(issue_time) = self.issue_time {
            pipeline.set_issue_time(issue_time);
        }
        pipeline
    }
}

#[derive(Args)]
#[command(next_help_heading = "Search (each takes a list, such as 1,2,4)")]
pub struct SearchOptions {
    /// Numbers of chunks [default: powers of two]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    chunks: Vec<u64>,
    /// Sizes of chunks
    #[arg(long, value_name = "SIZE", value_delimiter = ',')]
    chunk_size: Vec<Bytes>,
    /// Numbers of streams; for the order `stages`, of buffers [default: 1 to 32]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    streams: Vec<u32>,
    /// depth, breadth or stages [default: depth,breadth]
    #[arg(long, value_delimiter = ',')]
    order: Vec<Order>,
    /// pinned, pageable, staged or zero-copy [default: pinned]
    #[arg(long, value_delimiter = ',')]
    memory: Vec<Buffering>,
    /// Whether to launch as one graph: yes or no [default: no]
    #[arg(long, value_name = "YES|NO", value_delimiter = ',', action = ArgAction::Append, value_parser = clap::builder::BoolishValueParser::new())]
    graph: Vec<bool>,
    /// Numbers of GPUs [default: 1]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    gpus: Vec<u32>,
    /// Try everything that the options above leave open
    #[arg(long)]
    all: bool,
}

impl SearchOptions {
    pub fn search(&self) -> Search {
        let mut search = Search::default();
        search.everything = self.all;
        search.chunks.clone_from(&self.chunks);
        search.chunk_sizes.clone_from(&self.chunk_size);
        search.streams.clone_from(&self.streams);
        search.orders.clone_from(&self.order);
        search.memory.clone_from(&self.memory);
        search.graphs.clone_from(&self.graph);
        search.gpus.clone_from(&self.gpus);
        search
    }
}
