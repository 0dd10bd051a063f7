//! A request can narrow or widen the plans that are tried for a job.

use clap::{ArgAction, Args};
use lanecast_advisor::{Buffering, Order};
use lanecast_model::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::{answers, keyword, words};

#[derive(Debug, Clone, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Search (each takes a list, such as 1,2,4)")]
#[serde(default)]
pub struct Search {
    /// Numbers of chunks [default: powers of two]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    #[serde(deserialize_with = "words")]
    pub chunks: Vec<u64>,
    /// Sizes of chunks
    #[arg(long, value_name = "SIZE", value_delimiter = ',')]
    #[serde(deserialize_with = "words")]
    pub chunk_size: Vec<Bytes>,
    /// Numbers of streams; for the order `stages`, of buffers [default: 1 to 32]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    #[serde(deserialize_with = "words")]
    pub streams: Vec<u32>,
    /// Orders of issue [default: depth,breadth]
    #[arg(long, value_delimiter = ',', value_parser = keyword::<Order>())]
    #[serde(deserialize_with = "words")]
    pub order: Vec<Order>,
    /// Kinds of host memory [default: pinned, or those that suit the pipeline's arrays]
    #[arg(long, value_delimiter = ',', value_parser = keyword::<Buffering>())]
    #[serde(deserialize_with = "words")]
    pub memory: Vec<Buffering>,
    /// Whether to launch as one graph: yes or no [default: no]
    #[arg(long, value_name = "YES|NO", value_delimiter = ',', action = ArgAction::Append, value_parser = clap::builder::BoolishValueParser::new())]
    #[serde(deserialize_with = "answers")]
    pub graph: Vec<bool>,
    /// Numbers of GPUs [default: 1]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    #[serde(deserialize_with = "words")]
    pub gpus: Vec<u32>,
    /// Try everything that the options above leave open
    #[arg(long)]
    pub all: bool,
}

impl Search {
    pub(crate) fn choices(&self) -> lanecast_advisor::Search {
        let Self { chunks, chunk_size, streams, order, memory, graph, gpus, all } = self.clone();
        lanecast_advisor::Search {
            chunks,
            chunk_sizes: chunk_size,
            streams,
            orders: order,
            memory,
            graphs: graph,
            gpus,
            everything: all,
        }
    }
}
