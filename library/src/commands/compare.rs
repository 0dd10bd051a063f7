//! `compare` says what changed between two versions of a program, and can fail a check on that.

use clap::Args;
use lanecast_advisor::{Breakdown, Comparison};
use lanecast_model::Profile;
use lanecast_report::Report;
use lanecast_traces::Replay;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Basis, Error, ErrorKind, Observer, gate,
    machine::Machine,
    page::{Part, Run},
    program::LoadedProgram,
    tracing::{TraceCheck, Tracing},
    values::{Destination, Input, Percent},
    workflow::Workflow,
};

/// What [`compare()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Examples:
  lanecast compare main.json.gz branch.json.gz --max-slowdown 5
  lanecast compare main.json.gz branch.json.gz --wall-time 84ms,42ms
  lanecast compare old.toml new.toml --profile h100")]
#[serde(default)]
pub struct Compare {
    /// The first version: a schedule or a trace
    #[serde(skip_serializing)]
    pub before: Input,
    /// The second version
    #[serde(skip_serializing)]
    pub after: Input,
    /// Exit with status 1 if the second version takes more than this much longer
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    #[serde(skip_serializing)]
    pub max_slowdown: Option<Percent>,
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    pub html: Option<Destination>,
    #[command(flatten)]
    #[serde(flatten)]
    pub tracing: Tracing,
    #[command(flatten)]
    #[serde(flatten)]
    pub machine: Machine,
}

/// The result of [`compare()`].
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Compared {
    /// The times, and what changed.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// What the first version's time rests on.
    pub before: ComparedVersion,
    /// What the second's does.
    pub after: ComparedVersion,
}

/// What the prediction for one version of a program rests on.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ComparedVersion {
    /// Its profile.
    pub profile: Basis,
    /// How well it replays, if it is a trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// Its whole steps, if both versions have any. The times are for as many as the one with fewer has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<u64>,
}

struct Side {
    label: &'static str,
    breakdown: Breakdown,
    program: LoadedProgram,
    profile: Profile,
    trace: Option<TraceCheck>,
}

/// Says what changed between two versions of a program.
pub fn compare(request: &Compare, observer: &dyn Observer) -> Result<Answer<Compared>, Error> {
    Workflow::run(request, observer, |workflow| {
        workflow.claim_page(&request.html)?;
        let [mut before, mut after] = request.sides(workflow)?;
        let on_steps = even_out_steps([&mut before, &mut after]);
        workflow.warn(note_on_gpus(&before.profile, &after.profile));

        let comparison = lanecast_advisor::compare(&before.breakdown, &after.breakdown);
        let names = [request.before.called("before"), request.after.called("after")];
        let mut report = Report::of_comparison(
            &comparison,
            [&names[0], &names[1]],
            [&before.profile, &after.profile],
        );
        on_steps.iter().for_each(|sentence| report.add_to_confidence(sentence));
        for side in [&before, &after] {
            if let Some(check) = &side.trace {
                check.add_to(&mut report, &format!("{}: ", side.label));
            }
        }
        let failed_check = request.check(&comparison, [&before, &after])?;
        let compared = Compared { comparison, before: before.version(), after: after.version() };
        for Side { label, program, profile, .. } in [before, after] {
            workflow.runs.push(Run {
                part: Part::Version(label),
                schedule: program.schedule,
                profile,
            });
        }
        Ok(Answer { failed_check, ..workflow.answer(compared, report)? })
    })
}

impl Compare {
    /// Of whole steps if both have them, and otherwise as they are.
    fn sides(&self, workflow: &mut Workflow) -> Result<[Side; 2], Error> {
        let walls = match self.tracing.wall_time[..] {
            [] => [None; 2],
            [before, after] => [Some(before), Some(after)],
            _ => {
                return Err(Error::input("--wall-time: give one for each trace, like `84ms,42ms`"));
            }
        };
        let read = |whole_steps, workflow: &mut Workflow| {
            let [before, after] = walls.map(|wall| Tracing {
                wall_time: Vec::from_iter(wall),
                whole_steps,
                ..self.tracing.clone()
            });
            Ok([
                self.side("Before", &self.before, &before, workflow)?,
                self.side("After", &self.after, &after, workflow)?,
            ])
        };
        let sides = read(true, workflow)?;
        if sides[0].steps().is_some() == sides[1].steps().is_some() {
            return Ok(sides);
        }
        if !(self.before.can_be_read_again() && self.after.can_be_read_again()) {
            return Err(Error::input(
                "only one version has the profiler's steps, so it must be read again; give both as files, or choose a part with --time-range 0..",
            ));
        }
        workflow.start_afresh();
        read(false, workflow)
    }

    fn side(
        &self,
        label: &'static str,
        given: &Input,
        tracing: &Tracing,
        workflow: &mut Workflow,
    ) -> Result<Side, Error> {
        let (loaded, trace) = workflow.apart(label, |workflow| {
            LoadedProgram::load(
                (given, &label.to_lowercase()),
                tracing,
                &[],
                &self.machine,
                workflow,
            )
        });
        let (program, profile) = loaded?;
        workflow.begin("simulating")?;
        let breakdown = Breakdown::of(&program.schedule, &profile)
            .map_err(|mistake| program.blame(&mistake))?;
        Ok(Side { label, breakdown, program, profile, trace })
    }

    /// Gives the failure, if there is one.
    fn check(
        &self,
        comparison: &Comparison,
        [before, after]: [&Side; 2],
    ) -> Result<Option<Error>, Error> {
        const OPTION: &str = "--max-slowdown";
        let Some(Percent(limit)) = self.max_slowdown else { return Ok(None) };
        if before.profile.gpu.model != after.profile.gpu.model {
            return Err(gate::cannot_check(
                OPTION,
                "the traces are from different GPUs; take both to one with --profile",
            ));
        }
        gate::refuse_misfit(OPTION, &after.program, &after.profile)?;
        let slowdown = comparison.slowdown_percent();
        if slowdown > limit {
            let failure = format!("the slowdown of {slowdown:.2}% is over {OPTION} {limit}");
            return Ok(Some(Error::new(ErrorKind::Check, failure)));
        }
        let doubts = [before, after].map(|side| &side.program.doubts[..]);
        let [before, after] = doubts.map(gate::factor_of);
        if (100.0 + slowdown) * after / before > 100.0 + limit {
            return Err(gate::in_doubt(OPTION, doubts.into_iter().flatten()));
        }
        Ok(None)
    }
}

impl Side {
    fn steps(&self) -> Option<u64> {
        self.trace.as_ref()?.steps
    }

    fn version(&self) -> ComparedVersion {
        ComparedVersion {
            profile: Basis::of(&self.profile),
            replay: self.trace.as_ref().map(|check| check.replay),
            steps: self.steps(),
        }
    }
}

/// Scales the side with more steps down to the other's number, and says what is compared.
fn even_out_steps(sides: [&mut Side; 2]) -> Option<String> {
    let [before, after] = [sides[0].steps()?, sides[1].steps()?];
    let fewer = before.min(after);
    for (side, steps) in sides.into_iter().zip([before, after]) {
        side.breakdown.scale(fewer as f64 / steps as f64);
    }
    Some(if before == after {
        format!("Whole steps are compared: {fewer} of each trace.")
    } else {
        format!(
            "Whole steps are compared. The traces have {before} and {after}, and both times are for {fewer}."
        )
    })
}

fn note_on_gpus(before: &Profile, after: &Profile) -> Option<String> {
    let (before, after) = (&before.gpu.model, &after.gpu.model);
    (before != after).then(|| {
        format!("The traces are from different GPUs, {before} and {after}, so a change may be the machine's and not the program's.")
    })
}
