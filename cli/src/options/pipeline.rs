use std::path::PathBuf;

use clap::{ArgAction, Args};
use lanecast_advisor::{Buffering, Order, Pipeline, Search};
use lanecast_model::{Bytes, Time};

use crate::{failure::Failure, input::Document};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Pipeline")]
pub struct PipelineOptions {
    /// A pipeline file; the options below override it
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// All the data that goes to the GPU
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    input: Option<Bytes>,
    /// All the data that comes back
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    output: Option<Bytes>,
    /// The time of one kernel over the whole input
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    kernel_time: Option<Time>,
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
    /// The host's own work for each chunk
    #[arg(long, value_name = "TIME")]
    host_time: Option<Time>,
    /// A buffer that is copied in first and that all streams read
    #[arg(long, value_name = "SIZE")]
    resident: Option<Bytes>,
    /// Make every chunk but the last a multiple of this
    #[arg(long, value_name = "SIZE")]
    align: Option<Bytes>,
    /// The most memory to use on each GPU [default: all]
    #[arg(long, value_name = "SIZE")]
    device_memory: Option<Bytes>,
    /// The most host memory to pin
    #[arg(long, value_name = "SIZE")]
    pinned_memory: Option<Bytes>,
}

impl PipelineOptions {
    /// The pipeline file, if there is one.
    pub fn file(&self) -> &[PathBuf] {
        self.pipeline.as_slice()
    }

    pub fn load(&self) -> Result<Pipeline, Failure> {
        let mut pipeline = match (&self.pipeline, self.input, self.output, self.kernel_time) {
            (Some(path), ..) => Document::read(path)?.parse(Pipeline::parse)?,
            (None, Some(input), Some(output), Some(kernel_time)) => {
                Pipeline::new(input, output, kernel_time)
            }
            _ => {
                return Err(Failure::new(
                    "describe the job with --input, --output and --kernel-time, or with --pipeline FILE",
                ));
            }
        };
        macro_rules! overridden {
            ($($field:ident),+; $($optional:ident),+) => {
                $(pipeline.$field = self.$field.unwrap_or(pipeline.$field);)+
                $(pipeline.$optional = self.$optional.or(pipeline.$optional);)+
            };
        }
        overridden!(input, output, kernel_time, kernel_fixed, kernels, threads, host_time, resident, align; blocks, device_memory, pinned_memory);
        Ok(pipeline)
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
