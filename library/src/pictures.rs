//! Draws a schedule's timeline: in the text, on a page and for Perfetto.

use std::path::PathBuf;

use lanecast_model::{Profile, Schedule, Timeline, simulate_abridged, simulate_timeline};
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
/// A picture has room for every turn of a program with up to this many calls.
pub(crate) const DRAWN_WHOLE: u64 = 300_000;

/// The pictures to make of a timeline.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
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
            workflow.warn(drawing.caveat());
            if let Some(file) = self.html {
                let mut on_page = workflow.warned(report());
                illustrate(&mut on_page, None, &drawing, profile)?;
                file.write_page(&on_page)?;
            }
            if let Some(file) = self.perfetto {
                file.write_with(|sink| write_perfetto(&schedule, &drawing.timeline, sink))?;
            }
            if is_in_text {
                in_text.show_timeline(&schedule, &drawing.timeline);
            }
        }
        let run = Undrawn { title: None, schedule, profile: profile.clone() };
        Ok(Page { report: in_text, undrawn: vec![run] })
    }
}

/// A schedule with as much of its timeline as a picture can hold.
pub(crate) struct Drawing<'s> {
    pub(crate) schedule: &'s Schedule,
    pub(crate) timeline: Timeline,
}

impl<'s> Drawing<'s> {
    pub(crate) fn of(schedule: &'s Schedule, profile: &Profile) -> Result<Self, Error> {
        let run =
            if schedule.calls() <= DRAWN_WHOLE { simulate_timeline } else { simulate_abridged };
        Ok(Self { schedule, timeline: run(schedule, profile)? })
    }

    pub(crate) fn caveat(&self) -> Option<String> {
        let (drawn, total) = (self.timeline.end(), self.timeline.outcome.total);
        (!self.timeline.skips.all().is_empty()).then(|| {
            format!(
                "The timeline shows the start, a steady stretch and the end of the long loops: {drawn} of {total}. Its clock leaves out the rest."
            )
        })
    }
}
