use std::path::{Path, PathBuf};

use lanecast_advisor::{Breakdown, Comparison};
use lanecast_model::{Profile, Schedule, Time};
use lanecast_report::Report;
use lanecast_traces::{Overhead, Replay};
use serde::Serialize;

use crate::{
    Answer, Basis, Error, ErrorKind, Observer, Page,
    machine::Machine,
    options::Options,
    page::{Undrawn, draw_all},
    program::LoadedProgram,
    tracing::{TraceCheck, Tracing},
    workflow::Workflow,
};

/// What [`compare()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Compare {
    /// The first version: a schedule or a trace.
    pub before: PathBuf,
    /// The second version.
    pub after: PathBuf,
    /// How to read both traces.
    pub tracing: Tracing,
    /// The true times of the two traced parts without the profiler.
    pub wall_times: Option<[Time; 2]>,
    /// The machine for both. Left out, each trace runs on its own.
    pub machine: Machine,
    /// Where to write a self-contained page.
    pub html: Option<PathBuf>,
    /// A slowdown of more percent than this is a [failed check](Answer::failed_check).
    pub max_slowdown: Option<f64>,
}

/// The result of [`compare()`].
#[derive(Debug, Clone, Serialize)]
pub struct Compared {
    /// The times, and what changed.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// What the first version's time rests on.
    pub before: Version,
    /// What the second's does.
    pub after: Version,
}

/// What the prediction for one version of a program rests on.
#[derive(Debug, Clone, Serialize)]
pub struct Version {
    /// Its profile.
    pub profile: Basis,
    /// How well it replays, if it is a trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

struct Side {
    label: &'static str,
    breakdown: Breakdown,
    schedule: Schedule,
    profile: Profile,
    trace: Option<TraceCheck>,
}

/// Says what changed between two versions of a program.
pub fn compare(request: &Compare, observer: &dyn Observer) -> Result<Answer<Compared>, Error> {
    Workflow::run(observer, |workflow| {
        workflow.options = Options::default()
            .machine(&request.machine)
            .tracing(&request.tracing)
            .amounts("wall-time", request.wall_times.into_iter().flatten());
        let html = workflow.files.claim_optional(&request.html)?;
        let [wall_before, wall_after] =
            request.wall_times.map_or([None; 2], |times| times.map(Some));
        let before = request.side("Before", &request.before, wall_before, workflow)?;
        let after = request.side("After", &request.after, wall_after, workflow)?;
        workflow.warn(note_on_gpus(&before.profile, &after.profile));

        let comparison = lanecast_advisor::compare(&before.breakdown, &after.breakdown);
        let mut report = Report::of_comparison(&comparison, [&before.profile, &after.profile]);
        for side in [&before, &after] {
            if let Some(check) = &side.trace {
                check.add_to(&mut report, &format!("{}: ", side.label));
            }
        }
        let failed_check = request.check(&comparison).err();
        let compared = Compared { comparison, before: before.version(), after: after.version() };
        let run = |Side { label, schedule, profile, .. }| Undrawn {
            title: Some(label),
            schedule,
            profile,
        };
        let page = Page { report, undrawn: vec![run(before), run(after)] };
        let mut answer = Answer { failed_check, ..workflow.answer_on(compared, page) };
        if let Some(file) = html {
            workflow.begin("drawing");
            draw_all(&mut answer.undrawn, &mut answer.report)?;
            file.write_page(&answer.report)?;
        }
        Ok(answer)
    })
}

impl Compare {
    fn side(
        &self,
        label: &'static str,
        path: &Path,
        wall: Option<Time>,
        workflow: &mut Workflow,
    ) -> Result<Side, Error> {
        let mut tracing = self.tracing.clone();
        tracing.overhead = wall.map_or(tracing.overhead, Overhead::WallTime);
        let (loaded, trace) = workflow.apart(label, |workflow| {
            LoadedProgram::load(path, &tracing, &[], &self.machine, workflow)
        });
        let (program, profile) = loaded?;
        workflow.begin("simulating");
        let breakdown = Breakdown::of(&program.schedule, &profile)
            .map_err(|mistake| program.blame(&mistake))?;
        Ok(Side { label, breakdown, schedule: program.schedule, profile, trace })
    }

    fn check(&self, comparison: &Comparison) -> Result<(), Error> {
        let slowdown = comparison.slowdown_percent();
        match self.max_slowdown {
            Some(limit) if slowdown > limit => Err(Error::new(
                ErrorKind::Check,
                format!("the slowdown of {slowdown:.2}% is over --max-slowdown {limit}"),
            )),
            _ => Ok(()),
        }
    }
}

impl Side {
    fn version(&self) -> Version {
        Version {
            profile: Basis::of(&self.profile),
            replay: self.trace.as_ref().map(|check| check.replay),
        }
    }
}

fn note_on_gpus(before: &Profile, after: &Profile) -> Option<String> {
    let (before, after) = (&before.gpu.model, &after.gpu.model);
    (before != after).then(|| {
        format!("The traces are from different GPUs, {before} and {after}, so a change may be the machine's and not the program's.")
    })
}
