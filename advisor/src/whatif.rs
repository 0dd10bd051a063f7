//! Predicts one job on many machines.

mod axis;
mod forecast;
mod price;
mod sweep;
mod upgrades;

pub use axis::Axis;
use lanecast_model::{Profile, RecordedMachine, Schedule};
pub use price::Price;
pub use sweep::{Point, Sweep};
pub use upgrades::{Upgrade, UpgradeStep, Upgrades};

use crate::{Choices, Layers, Pipeline, Rewrite, Search, Variant};

/// The job that a what-if study is about.
#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    /// A fixed program. Its real kernels are fitted to each machine in turn.
    Schedule(&'a Schedule),
    /// A pipeline, which is tuned again on every machine.
    Pipeline(&'a Pipeline, &'a Search),
    /// A model whose weights may stream, which is planned again on every machine.
    Layers(&'a Layers, &'a Choices),
}

impl<'a> Subject<'a> {
    fn schedule(self) -> Option<&'a Schedule> {
        if let Self::Schedule(schedule) = self { Some(schedule) } else { None }
    }

    fn recorded_machine(self) -> Option<&'a RecordedMachine> {
        match self {
            Self::Schedule(schedule) => schedule.recorded_machine.as_deref(),
            Self::Pipeline(pipeline, _) => pipeline.recorded_machine.as_deref(),
            Self::Layers(layers, _) => layers.recorded_machine.as_deref(),
        }
    }
}

/// A job, and the machine that a study of it starts from.
#[derive(Debug, Clone, Copy)]
pub struct Baseline<'a> {
    pub subject: Subject<'a>,
    pub profile: &'a Profile,
    /// That machine after changes that hold for every point.
    pub changed: Option<&'a Variant>,
    /// Changes to a schedule, which are made on each machine.
    pub rewrites: &'a [Rewrite],
    /// Whether the job runs on it today. Then its kernels were timed there, unless it names another GPU.
    pub is_current: bool,
    /// Whether kernels take the same time on every GPU.
    pub keeps_kernel_times: bool,
}

impl<'a> Baseline<'a> {
    /// A job that runs on the machine of `profile` today, and whose kernels follow the GPU.
    pub fn new(subject: Subject<'a>, profile: &'a Profile) -> Self {
        Self {
            subject,
            profile,
            changed: None,
            rewrites: &[],
            is_current: true,
            keeps_kernel_times: false,
        }
    }

    fn start(&self) -> Variant {
        self.changed.cloned().unwrap_or_else(|| Variant::of(self.profile.clone()))
    }
}
