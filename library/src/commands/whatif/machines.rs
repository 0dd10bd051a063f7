//! Makes the machines of a study, and says how sure the kernels' times on them are.

use lanecast_advisor::{Axis, Baseline, Rewrite, Subject, Variant};
use lanecast_model::{Op, Profile, Schedule, TimedOn};

use super::study::Study;
use crate::{
    Error,
    machine::{Machine, is_built_in, profile_for},
    timed_on::Timing,
    values::Input,
    workflow::Workflow,
};

const OWN_HOSTS: &str = "Each profile brings its own host, and these differ. To change only the GPU and the link, name your machine with --profile.";

/// The machine that a study starts from, and its axes with every profile that they name loaded.
pub(super) struct Machines {
    pub(super) base: Profile,
    /// With the overrides.
    pub(super) changed: Variant,
    /// If not, it is only the first of the varied profiles.
    base_is_current: bool,
    axes: Vec<Axis>,
    keeps_kernel_times: bool,
}

impl Machines {
    pub(super) fn load(
        machine: &Machine,
        vary: &[Axis],
        traced: Option<&Profile>,
        workflow: &mut Workflow,
    ) -> Result<Self, Error> {
        let mut axes = vary.to_vec();
        let base_is_current =
            traced.is_some() || machine.profile.is_some() || !axes.iter().any(Axis::is_of_profiles);
        let current = base_is_current.then(|| machine.base(traced, workflow)).transpose()?;
        let mut base = current.clone();
        for axis in axes.iter_mut().filter(|axis| axis.is_of_profiles()) {
            for name in &axis.values {
                let profile = match axis.profiles.get(name) {
                    Some(given) => given.clone(),
                    None => varied_profile(&name.into(), traced, current.as_ref(), workflow)?,
                };
                axis.profiles.insert(name.clone(), machine.overridden(&profile)?.profile);
                let base = base.get_or_insert_with(|| profile.clone());
                let brings_host = current.is_none() && !profile.has_host_of(base);
                workflow.warn(brings_host.then(|| OWN_HOSTS.into()));
            }
        }
        let base = base.ok_or_else(|| Error::input("`profile` is varied over no values"))?;
        let changed = machine.overridden(&base)?;
        Ok(Self {
            base,
            changed,
            base_is_current,
            axes,
            keeps_kernel_times: machine.keep_kernel_times,
        })
    }

    /// The profiles that points are made from.
    pub(super) fn studied(&self) -> Vec<&Profile> {
        let varied: Vec<_> = self.axes.iter().flat_map(|axis| axis.profiles.values()).collect();
        if varied.is_empty() { vec![&self.changed.profile] } else { varied }
    }

    pub(super) fn vary_the_gpu(&self) -> bool {
        self.vary_profiles()
            || self.changed.profile.gpu != self.base.gpu
            || self.axes.iter().any(|axis| axis.key.starts_with("gpu."))
    }

    fn vary_profiles(&self) -> bool {
        self.axes.iter().any(Axis::is_of_profiles)
    }

    /// For a job that says where its kernels were timed.
    pub(super) fn notes_on_moving(&self, mut timing: Timing) -> Vec<String> {
        if matches!(timing.on, TimedOn::Unnamed) && !self.keeps_kernel_times {
            if !(timing.on.is_assumed_by(&self.base) && self.vary_profiles()) {
                // The profile that was given stands for the trace's GPU.
                return Vec::new();
            }
            timing.on = TimedOn::Unknown;
        }
        let timing = timing.kept(self.keeps_kernel_times);
        self.studied().into_iter().filter_map(|profile| timing.note(profile)).collect()
    }

    /// For a job whose kernels are all real, whether or not it says that.
    pub(super) fn notes_on_job(&self, timing: Timing) -> Vec<String> {
        let is_unsaid = timing.name.is_none();
        let mut notes = self.notes_on_moving(timing);
        if is_unsaid && self.vary_the_gpu() {
            notes.extend(self.note_on_unnamed_gpu());
        }
        notes
    }

    /// For a job that does not say where its kernels were timed.
    fn note_on_unnamed_gpu(&self) -> Option<String> {
        if self.keeps_kernel_times {
            None
        } else if self.base_is_current {
            Some(format!(
                "Kernel times are taken to be from {}, and are scaled to the other GPUs. --keep-kernel-times keeps them.",
                self.base.gpu.model
            ))
        } else {
            Some("Kernel times are the same on every GPU, as nothing says where they were taken. Name that machine with --profile.".into())
        }
    }

    /// For a schedule that was written, and not recorded.
    pub(super) fn note_on_written_kernels(&self, schedule: &Schedule) -> Option<String> {
        let kernels = || {
            schedule.written_ops().filter_map(Op::kernel).filter(|kernel| !kernel.work.is_untimed())
        };
        if kernels().any(|kernel| kernel.real || kernel.shape.is_some()) {
            return self.note_on_unnamed_gpu();
        }
        let note = "The schedule's kernels are stand-ins, whose given times hold on any GPU. If they stand for real ones, give it `recorded_on`.";
        (kernels().next().is_some() && !self.keeps_kernel_times).then(|| note.into())
    }

    pub(super) fn study(
        &self,
        subject: Subject,
        rewrites: &[Rewrite],
        progress: impl Fn(u64, u64) -> Result<(), lanecast_model::Error> + Sync,
    ) -> Result<Study, lanecast_model::Error> {
        let mut baseline = Baseline::new(subject, &self.base);
        baseline.changed = Some(&self.changed);
        baseline.rewrites = rewrites;
        baseline.is_current = self.base_is_current;
        baseline.keeps_kernel_times = self.keeps_kernel_times;

        if self.axes.is_empty() {
            baseline.upgrades().map(Study::Upgrades)
        } else {
            baseline.sweep(&self.axes, progress).map(Study::Sweep)
        }
    }
}

/// A built-in profile's GPU goes into the host of the trace, or else into that of the `current` machine.
fn varied_profile(
    given: &Input,
    traced: Option<&Profile>,
    current: Option<&Profile>,
    workflow: &mut Workflow,
) -> Result<Profile, Error> {
    let profile = profile_for(given, traced, workflow)?;
    match current {
        Some(current) if traced.is_none() && is_built_in(given) => {
            workflow.on_profile(format!(
                "A built-in profile brings its GPU and link, and the host stays that of `{}`.",
                current.name
            ));
            Ok(profile.with_host_of(current))
        }
        Some(_) | None => Ok(profile),
    }
}
