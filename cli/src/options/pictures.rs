use std::path::PathBuf;

use clap::Args;
use lanecast_library::{
    Error,
    request::{Pictures, TextTimeline},
};

use crate::console::Console;

#[derive(Args)]
#[command(next_help_heading = "Pictures")]
pub struct PictureOptions {
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the timeline for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    perfetto: Option<PathBuf>,
    /// Draw the timeline in the terminal
    #[arg(long)]
    timeline: bool,
}

impl PictureOptions {
    pub fn outputs(&self) -> [Option<&PathBuf>; 2] {
        [self.html.as_ref(), self.perfetto.as_ref()]
    }

    /// `unasked` is when text has a timeline without `--timeline`.
    pub fn request(self, unasked: TextTimeline, console: &Console) -> Result<Pictures, Error> {
        let mut pictures = Pictures::default();
        pictures.html = self.html;
        pictures.perfetto = self.perfetto;
        if self.timeline {
            console.require_text("--timeline")?;
            pictures.timeline = TextTimeline::Always;
        } else if console.has_text() {
            pictures.timeline = unasked;
        }
        Ok(pictures)
    }
}
