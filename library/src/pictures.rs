//! A request can ask for pictures of a timeline: in the text, on a page and for Perfetto.

use crate::values::Destination;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Pictures")]
#[serde(default)]
pub struct Pictures {
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    pub html: Option<Destination>,
    /// Write the timeline for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    pub perfetto: Option<Destination>,
    /// Draw the timeline in the terminal
    #[arg(long)]
    #[serde(skip_serializing)]
    pub timeline: bool,
}
