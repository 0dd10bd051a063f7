//! Finds the machine that a job's kernels were timed on, and says what becomes of their times.

use lanecast_catalogue::{complete, machine_named};
use lanecast_model::{Move, Profile, RecordedMachine, TimedOn};

/// That machine, and what a note calls it.
pub(crate) struct Timing {
    pub(crate) on: TimedOn,
    /// None for a job that is not from a trace, and does not say where it was timed.
    pub(crate) name: Option<String>,
}

impl Timing {
    /// Fills in a job's `machine` from its `name`. `profile` stands for a GPU of its own model.
    pub(crate) fn identify(
        name: &Option<String>,
        machine: &mut Option<Box<RecordedMachine>>,
        is_traced: bool,
        profile: &Profile,
    ) -> Self {
        match (&mut *machine, name) {
            (Some(machine), _) => {
                complete(&mut machine.gpu);
                machine.gpu.share_figures_with(profile);
            }
            (None, Some(name)) => *machine = machine_named(name, profile).map(Box::new),
            (None, None) => {}
        }
        let unnamed = is_traced.then(|| "an unnamed GPU".into());
        Self { on: TimedOn::of(name, machine), name: name.clone().or(unnamed) }
    }

    /// As `--keep-kernel-times` has it, if that `is_given`.
    pub(crate) fn kept(self, is_given: bool) -> Self {
        if is_given { Self { on: TimedOn::Unnamed, ..self } } else { self }
    }

    /// The GPU to carry kernels from, and a note on that, if `base` has been changed into `profile`.
    pub(crate) fn towards(
        self,
        base: &Profile,
        profile: &Profile,
        keeps_times: bool,
    ) -> (TimedOn, Option<String>) {
        let timing = self.kept(keeps_times);
        let note = timing.note(profile);
        if keeps_times {
            return (timing.on, note);
        }
        let on = timing.on.or_on(base);
        let is_changed = Move::between(&RecordedMachine::of(base), profile).is_some();
        let on_change =
            "Kernel times follow what --set changes in the GPU. --keep-kernel-times keeps them.";
        (on, if is_changed { Some(on_change.into()) } else { note })
    }

    /// What becomes of the kernels' times, if `profile` has another GPU.
    pub(crate) fn note(&self, profile: &Profile) -> Option<String> {
        let (from, to) = (self.name.as_ref()?, &profile.gpu.model);
        Some(match &self.on {
            on if from == to || on.is_assumed_by(profile) => return None,
            TimedOn::Known(machine) if machine.gpu.model == *to => return None,
            TimedOn::Known(machine) => format!(
                "Kernel times are scaled from {from}{} by what bounds each, and the interval spans what cannot be told. --keep-kernel-times keeps them as recorded.",
                if machine.guessed { ", whose rates are only guessed," } else { "" }
            ),
            TimedOn::Unknown => format!(
                "Kernel times are kept as recorded on {from}, whose rates are not known, so the interval is wide."
            ),
            TimedOn::Unnamed => format!(
                "Kernel times are kept as recorded on {from}; copies and launches follow the profile."
            ),
        })
    }
}
