//! Kernels can follow another GPU only as far as the one that they were timed on is known.

use std::borrow::Cow;

use super::{Move, refit::refit};
use crate::{ErrorSource, Figure, Gpu, Profile, RecordedMachine, Schedule, SourceKind};

/// What is known of the machine that a job's kernels were timed on.
pub enum TimedOn {
    /// Its size and rates.
    Known(Box<RecordedMachine>),
    /// Only a name.
    Unknown,
    /// Nothing.
    Unnamed,
}

impl Gpu {
    /// Takes the figures of `profile`, if that is of the same product and has not been changed. Two fits
    /// to one product differ by their errors, and that is no change of GPU.
    pub fn share_figures_with(&mut self, profile: &Profile) {
        let other = &profile.gpu;
        if self.model == other.model && profile.source.kind != SourceKind::Modified {
            Figure::ALL.iter().for_each(|figure| figure.set(self, figure.given(other)));
            (self.watts, self.cache, self.collectives) =
                (other.watts, other.cache, other.collectives);
        }
    }
}

impl TimedOn {
    /// The deviations of the time of kernels from a GPU of which only the name is known.
    pub const UNKNOWN_DEVIATIONS: [f64; 2] = [0.7; 2];

    /// From a job's `recorded_on` and `recorded_machine`.
    pub fn of(name: &Option<String>, machine: &Option<Box<RecordedMachine>>) -> Self {
        match (machine, name) {
            (Some(machine), _) => Self::Known(machine.clone()),
            (None, Some(_)) => Self::Unknown,
            (None, None) => Self::Unnamed,
        }
    }

    /// Kernels that name no GPU are taken to be from that of `profile`.
    pub fn or_on(self, profile: &Profile) -> Self {
        if let Self::Unnamed = self {
            Self::Known(RecordedMachine::of(profile).into())
        } else {
            self
        }
    }

    /// Whether the GPU of `profile` only stands in for this one. Then no other GPU compares with it.
    pub fn is_assumed_by(&self, profile: &Profile) -> bool {
        matches!(self, Self::Unnamed) && profile.source.guesses_gpu()
    }

    /// Takes the kernels of `schedule` from here to `profile`, and costs those that have no time. Gives
    /// the number whose blocks would not fit its GPU, and which fill it instead.
    pub fn carry(&self, schedule: &mut Schedule, profile: &Profile) -> usize {
        match self {
            Self::Known(machine) => {
                if let Some(step) = Move::between(machine, profile) {
                    step.apply(schedule);
                }
            }
            Self::Unknown => {
                schedule.uncertainty.widen(ErrorSource::Kernels, Self::UNKNOWN_DEVIATIONS)
            }
            Self::Unnamed => {}
        }
        // Kernels that this GPU cannot run stay untimed, and the simulation says why.
        if let Ok(Cow::Owned(costed)) = schedule.costed_on(&profile.gpu) {
            *schedule = costed;
        }
        refit(schedule, &profile.gpu)
    }
}
