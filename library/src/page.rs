//! An answer's page, which is drawn only when someone wants to see it.

use lanecast_advisor::Rewrite;
use lanecast_model::{Profile, Schedule};
use lanecast_report::Report;

use crate::{
    Error, ErrorKind,
    pictures::{DRAWN_WHOLE, Drawing},
};

/// What `--html` would have written.
#[derive(Debug)]
pub struct Page {
    pub(crate) report: Report,
    pub(crate) undrawn: Vec<Undrawn>,
}

/// A run that the page has yet to show.
#[derive(Debug)]
pub(crate) struct Undrawn {
    /// Only if there are several.
    pub(crate) title: Option<&'static str>,
    pub(crate) schedule: Schedule,
    pub(crate) profile: Profile,
}

impl Page {
    /// The self-contained page. The first call may have to simulate its timelines.
    pub fn render(&mut self) -> Result<String, Error> {
        draw_all(&mut self.undrawn, &mut self.report)?;
        self.report.to_html().map_err(|error| Error::new(ErrorKind::Output, error))
    }
}

/// Moves each run into `report`. One that fails or is cancelled stays, with those after it.
pub(crate) fn draw_all(undrawn: &mut Vec<Undrawn>, report: &mut Report) -> Result<(), Error> {
    while let Some(run) = undrawn.first() {
        let drawing = Drawing::of(&run.schedule, &run.profile)?;
        illustrate(report, run.title, &drawing, &run.profile)?;
        undrawn.remove(0);
    }
    Ok(())
}

/// Adds a run to `report`, and the runs after the fixes that the report advises.
pub(crate) fn illustrate(
    report: &mut Report,
    title: Option<&str>,
    drawing: &Drawing,
    profile: &Profile,
) -> Result<(), Error> {
    let Drawing { schedule, timeline } = drawing;
    // Together, the runs after fixes hold about as much as one whole picture.
    let calls = schedule.calls().min(timeline.host.len().max(timeline.spans.len()) as u64);
    let room = (DRAWN_WHOLE / calls.max(1)).max(1);
    for rewrites in report.rewrites_to_show().into_iter().take(room as usize) {
        let (mut schedule, mut profile) = (Schedule::clone(schedule), profile.clone());
        Rewrite::apply_all(&rewrites, &mut schedule, &mut profile);
        report.show_rewritten(&rewrites, &schedule, &Drawing::of(&schedule, &profile)?.timeline);
    }
    match title {
        Some(title) => report.show_version(title, schedule, timeline),
        None if report.has_timeline() => {}
        None => report.show_timeline(schedule, timeline),
    }
    drawing.caveat().into_iter().for_each(|caveat| report.warn(caveat));
    Ok(())
}
