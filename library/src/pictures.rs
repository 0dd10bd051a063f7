//! Draws a schedule's timeline: in the text, on a page and for Perfetto.

use std::path::PathBuf;

use lanecast_model::{Profile, Schedule, internal::shortened, simulate_timeline};
use lanecast_report::Report;
use lanecast_traces::write_perfetto;

use crate::{
    Error,
    files::{Files, Output},
    workflow::Workflow,
};

/// Pictures show the first turns of loops that make more calls than this.
const MOST_PICTURED: u64 = 400_000;
/// The timeline of a program with up to this many calls is drawn in no noticeable time.
const SHORT: u64 = 20_000;

/// The pictures to make of a timeline.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pictures {
    /// Where to write a self-contained page.
    pub html: Option<PathBuf>,
    /// Where to write the timeline for Perfetto.
    pub perfetto: Option<PathBuf>,
    /// Whether the answer's own report has the timeline.
    pub timeline: TextTimeline,
}

/// When an answer's report has a timeline.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TextTimeline {
    /// It has none.
    #[default]
    Never,
    /// For a program of up to 20,000 calls.
    IfShort,
    /// For any program.
    Always,
}

/// The pictures that were asked for, with their files claimed.
pub(crate) struct ClaimedPictures {
    html: Option<Output>,
    perfetto: Option<Output>,
    timeline: TextTimeline,
}

impl Pictures {
    pub(crate) fn claim(&self, files: &mut Files) -> Result<ClaimedPictures, Error> {
        Ok(ClaimedPictures {
            html: files.claim_optional(&self.html)?,
            perfetto: files.claim_optional(&self.perfetto)?,
            timeline: self.timeline,
        })
    }
}

impl ClaimedPictures {
    /// Writes the files, and gives the report for the answer.
    pub(crate) fn draw(
        self,
        report: impl Fn() -> Report,
        schedule: &Schedule,
        profile: &Profile,
        workflow: &mut Workflow,
    ) -> Result<Report, Error> {
        let is_in_text = match self.timeline {
            TextTimeline::Never => false,
            TextTimeline::IfShort => schedule.calls() <= SHORT,
            TextTimeline::Always => true,
        };
        if self.html.is_none() && self.perfetto.is_none() && !is_in_text {
            return Ok(report());
        }
        workflow.begin("drawing");
        let pictured = shortened(schedule, MOST_PICTURED);
        let timeline = simulate_timeline(&pictured, profile)?;
        if pictured.calls() < schedule.calls() {
            let operations = timeline.outcome.operations;
            workflow.warn([format!(
                "The timeline shows the first turns of the long loops: {operations} operations."
            )]);
        }
        let illustrated = || {
            let mut report = report();
            report.show_timeline(&pictured, &timeline);
            report
        };
        if let Some(file) = self.html {
            file.write_page(&workflow.warned(illustrated()))?;
        }
        if let Some(file) = self.perfetto {
            file.write_with(|sink| write_perfetto(&pictured, &timeline, sink))?;
        }
        Ok(if is_in_text { illustrated() } else { report() })
    }
}
