//! An answer's page, which is drawn only when someone wants to see it.

use lanecast_advisor::Rewrite;
use lanecast_model::{Profile, Schedule, Timeline, simulate_timeline};
use lanecast_report::Report;

use crate::{Error, ErrorKind, pictures::Drawing};

/// Once the runs after fixes make this many calls together, a page gets no more of them.
const MOST_REWRITTEN_CALLS: u64 = 300_000;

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
    Drawing { pictured, timeline, caveat }: &Drawing,
    profile: &Profile,
) -> Result<(), Error> {
    for (rewrites, schedule, timeline) in rewritten(report.rewrites_to_show(), pictured, profile)? {
        report.show_rewritten(&rewrites, &schedule, &timeline);
    }
    match title {
        Some(title) => report.show_version(title, pictured, timeline),
        None if report.has_timeline() => {}
        None => report.show_timeline(pictured, timeline),
    }
    caveat.iter().for_each(|caveat| report.warn(caveat.clone().into()));
    Ok(())
}

fn rewritten(
    wanted: Vec<Vec<Rewrite>>,
    schedule: &Schedule,
    profile: &Profile,
) -> Result<Vec<(Vec<Rewrite>, Schedule, Timeline)>, Error> {
    let room = (MOST_REWRITTEN_CALLS / schedule.calls().max(1)).max(1);
    let run = |rewrites: Vec<Rewrite>| {
        let (mut schedule, mut profile) = (schedule.clone(), profile.clone());
        Rewrite::apply_all(&rewrites, &mut schedule, &mut profile);
        let timeline = simulate_timeline(&schedule, &profile)?;
        Ok((rewrites, schedule, timeline))
    };
    wanted.into_iter().take(room as usize).map(run).collect()
}
