//! Draws a schedule's timeline: in the text, on a page and for Perfetto.

use std::{borrow::Cow, path::PathBuf};

use lanecast_model::{Profile, Schedule, Timeline, internal::shortened, simulate_timeline};
use lanecast_report::Report;
use lanecast_traces::write_perfetto;

use crate::{
    Error,
    files::{Files, Output},
    page::{Page, Undrawn, illustrate},
    workflow::Workflow,
};

/// The timeline of a program with up to this many calls is drawn in no noticeable time.
const SHORT: u64 = 20_000;
/// A longer program is drawn from its first turns.
const SAMPLE_CALLS: u64 = 300_000;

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
    /// Writes the files, and gives the page for the answer.
    pub(crate) fn draw(
        self,
        report: impl Fn() -> Report,
        schedule: Schedule,
        profile: &Profile,
        workflow: &mut Workflow,
    ) -> Result<Page, Error> {
        let is_in_text = match self.timeline {
            TextTimeline::Never => false,
            TextTimeline::IfShort => schedule.calls() <= SHORT,
            TextTimeline::Always => true,
        };
        let mut in_text = report();
        if self.html.is_some() || self.perfetto.is_some() || is_in_text {
            workflow.begin("drawing");
            let drawing = Drawing::of(&schedule, profile)?;
            let Drawing { pictured, timeline, caveat } = &drawing;
            workflow.warn(caveat.clone());
            if let Some(file) = self.html {
                let mut on_page = workflow.warned(report());
                illustrate(&mut on_page, None, &drawing, profile)?;
                file.write_page(&on_page)?;
            }
            if let Some(file) = self.perfetto {
                file.write_with(|sink| write_perfetto(pictured, timeline, sink))?;
            }
            if is_in_text {
                in_text.show_timeline(pictured, timeline);
            }
        }
        let run = Undrawn { title: None, schedule, profile: profile.clone() };
        Ok(Page { report: in_text, undrawn: vec![run] })
    }
}

/// The timeline of as much of a schedule as a picture can hold.
pub(crate) struct Drawing<'s> {
    pub(crate) pictured: Cow<'s, Schedule>,
    pub(crate) timeline: Timeline,
    pub(crate) caveat: Option<String>,
}

impl<'s> Drawing<'s> {
    pub(crate) fn of(schedule: &'s Schedule, profile: &Profile) -> Result<Self, Error> {
        let pictured = shortened(schedule, SAMPLE_CALLS);
        let timeline = simulate_timeline(&pictured, profile)?;
        let caveat = (pictured.calls() < schedule.calls()).then(|| {
            let operations = timeline.outcome.operations;
            format!(
                "The timeline shows the first turns of the long loops: {operations} operations."
            )
        });
        Ok(Self { pictured, timeline, caveat })
    }
}
