use std::path::{Path, PathBuf};

use clap::Args;
use lanecast_model::{Profile, Schedule, internal::shortened, simulate_timeline};
use lanecast_report::Report;
use lanecast_traces::write_perfetto;

use crate::{
    failure::Failure,
    output::{Console, OutputFile},
};

/// Pictures show the first turns of loops that make more calls than this.
const MOST_PICTURED: u64 = 400_000;
/// The terminal shows the timeline of a shorter program without being asked.
const ALWAYS_PICTURED: u64 = 20_000;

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

/// The pictures that were asked for, with their files claimed.
pub struct Pictures {
    html: Option<OutputFile>,
    perfetto: Option<OutputFile>,
    in_terminal: bool,
}

impl PictureOptions {
    pub fn claim(&self, inputs: &[impl AsRef<Path>]) -> Result<Pictures, Failure> {
        let (html, perfetto) = (
            OutputFile::claim_optional(self.html.as_ref(), inputs)?,
            OutputFile::claim_optional(self.perfetto.as_ref(), inputs)?,
        );
        Ok(Pictures { html, perfetto, in_terminal: self.timeline })
    }
}

impl Pictures {
    /// Also draws the timeline in the terminal if that is quick.
    pub fn with_timeline_if_short(self, schedule: &Schedule, console: &Console) -> Self {
        Self {
            in_terminal: self.in_terminal || (!console.json && schedule.calls() <= ALWAYS_PICTURED),
            ..self
        }
    }

    /// Writes the files, and gives the report for the terminal.
    pub fn draw(
        self,
        report: impl Fn() -> Report,
        schedule: &Schedule,
        profile: &Profile,
        console: &Console,
    ) -> Result<Report, Failure> {
        if self.html.is_none() && self.perfetto.is_none() && !self.in_terminal {
            return Ok(report());
        }
        console.progress.stage("drawing");
        let pictured = shortened(schedule, MOST_PICTURED);
        let timeline = simulate_timeline(&pictured, profile)?;
        let mut illustrated = report();
        if pictured.calls() < schedule.calls() {
            let note = format!(
                "The timeline shows the first turns of the long loops: {} operations.",
                timeline.outcome.operations
            );
            console.warn(&[&note]);
            illustrated.note(note);
        }
        illustrated.show_timeline(&pictured, &timeline);
        if let Some(file) = self.html {
            file.write(&illustrated.to_html()?)?;
        }
        if let Some(file) = self.perfetto {
            file.write_with(|out| write_perfetto(&pictured, &timeline, out))?;
        }
        Ok(if self.in_terminal { illustrated } else { report() })
    }
}
