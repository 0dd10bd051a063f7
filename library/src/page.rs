//! A page is an answer's report with its timelines, which are drawn only when someone wants to see them.

use lanecast_advisor::Rewrite;
use lanecast_model::{Profile, Schedule, Timeline, simulate_abridged, simulate_timeline};
use lanecast_report::{CaseView, Report, Screen};

use crate::{Error, ErrorKind};

/// A picture has room for every turn of a program with up to this many calls.
const DRAWN_WHOLE: u64 = 300_000;

/// An answer as text or as a self-contained page.
#[derive(Debug)]
pub struct Page {
    report: Report,
    text_has_timeline: bool,
    undrawn: Vec<Run>,
    /// A run that is drawn, and how many of the runs after its fixes there is room for.
    unfixed: Option<(Run, usize)>,
}

/// How much of an answer is shown as text.
#[derive(Debug, Clone, Copy)]
pub enum TextView<'a> {
    /// What fits the screen, and then how to see all of it.
    Brief(Screen, &'a str),
    Full {
        columns: usize,
    },
}

/// A program on a machine.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) part: Part,
    pub(crate) schedule: Schedule,
    pub(crate) profile: Profile,
}

/// The part that a run plays in its answer.
#[derive(Debug)]
pub(crate) enum Part {
    Only,
    /// One of several that are shown above each other, under this title.
    Version(&'static str),
    /// A case of a validation, with its row among them.
    Case {
        row: usize,
        name: String,
        view: CaseView,
    },
}

impl Page {
    pub(crate) fn new(report: Report, runs: Vec<Run>, text_has_timeline: bool) -> Self {
        Self { report, text_has_timeline, undrawn: runs, unfixed: None }
    }

    /// With ANSI styles.
    pub fn to_text(&mut self, view: TextView) -> Result<String, Error> {
        if self.text_has_timeline {
            self.draw(|_, _| Ok(()))?;
        }
        Ok(match view {
            TextView::Brief(screen, how_to_see_all) => self.report.to_brief(screen, how_to_see_all),
            TextView::Full { columns } => self.report.to_terminal(columns),
        })
    }

    /// What `--html` writes.
    pub fn to_html(&mut self) -> Result<String, Error> {
        self.draw(|_, _| Ok(()))?;
        if let Some((run, room)) = &self.unfixed {
            for rewrites in self.report.rewrites_to_show().into_iter().take(*room) {
                let (mut schedule, mut profile) = (run.schedule.clone(), run.profile.clone());
                Rewrite::apply_all(&rewrites, &mut schedule, &mut profile);
                self.report.show_rewritten(
                    &rewrites,
                    &schedule,
                    &timeline_of(&schedule, &profile)?,
                );
            }
        }
        self.unfixed = None;
        self.report.to_html().map_err(|error| Error::new(ErrorKind::Output, error))
    }

    /// Adds each run's timeline to the report, and shows it to `visit`. A run that fails or is
    /// cancelled stays undrawn. Gives the warnings on what the timelines leave out.
    pub(crate) fn draw(
        &mut self,
        mut visit: impl FnMut(&Schedule, &Timeline) -> Result<(), Error>,
    ) -> Result<Vec<String>, Error> {
        let mut caveats = Vec::new();
        while let Some(Run { part, schedule, profile }) = self.undrawn.first() {
            let timeline = timeline_of(schedule, profile)?;
            visit(schedule, &timeline)?;
            match part {
                Part::Only => {
                    self.report.show_timeline(schedule, &timeline, self.text_has_timeline)
                }
                Part::Version(title) => self.report.show_version(title, schedule, &timeline),
                Part::Case { row, name, view } => {
                    self.report.show_case(*row, name, (schedule, &timeline), *view)
                }
            }
            caveats.extend(caveat(&timeline));
            // Together, the runs after fixes hold about as much as one whole picture.
            let calls = schedule.calls().min(timeline.host.len().max(timeline.spans.len()) as u64);
            self.unfixed =
                Some((self.undrawn.remove(0), (DRAWN_WHOLE / calls.max(1)).max(1) as usize));
        }
        caveats.iter().for_each(|caveat| self.report.warn(caveat.clone()));
        Ok(caveats)
    }
}

/// As much of it as a picture can hold.
fn timeline_of(schedule: &Schedule, profile: &Profile) -> Result<Timeline, Error> {
    let run = if schedule.calls() <= DRAWN_WHOLE { simulate_timeline } else { simulate_abridged };
    Ok(run(schedule, profile)?)
}

fn caveat(timeline: &Timeline) -> Option<String> {
    let (drawn, total) = (timeline.end(), timeline.outcome.total);
    (!timeline.skips.all().is_empty()).then(|| format!("The timeline shows the start, a steady stretch and the end of the long loops: {drawn} of {total}. Its clock leaves out the rest."))
}
