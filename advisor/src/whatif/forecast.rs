//! Predicts a study's job on one of its machines.

use std::borrow::Cow;

use lanecast_model::{
    Bytes, Error, Interval, Op, Profile, RecordedMachine, Reference, Schedule, Subsystem, Time,
    Work, simulate, slowed,
};

use super::{Baseline, Subject, axis::Variant};
use crate::{
    Pipeline, Plan, Search,
    memory::MemoryNeed,
    tune::{self, Effort},
};

/// What the host's own speed sets.
const ON_THE_HOST: [Subsystem; 3] = [Subsystem::Host, Subsystem::Staging, Subsystem::System];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// The interval has no width, which saves a dozen simulations.
    TimeOnly,
    WithInterval,
}

pub(crate) struct Forecast {
    pub(crate) total: Time,
    pub(crate) interval: Interval,
    pub(crate) fits: Option<bool>,
    pub(crate) best: Option<Plan>,
}

/// A baseline, with what holds for all its machines worked out.
pub(crate) struct Forecaster<'a> {
    subject: Subject<'a>,
    reference: Reference,
    /// The name of the base profile, if its GPU is only assumed. No other machine compares with it.
    assumed: Option<&'a str>,
    /// A pipeline's depends on its plan.
    pub(crate) need: Option<MemoryNeed>,
    effort: Effort,
}

impl<'a> Forecaster<'a> {
    pub(crate) fn of(baseline: &Baseline<'a>, effort: Effort) -> Result<Self, Error> {
        let Baseline { subject, profile, .. } = *baseline;
        let (own, need) = match subject {
            Subject::Schedule(schedule) => (
                Reference::of_schedule(schedule, profile),
                Some(MemoryNeed::of(schedule, profile)?),
            ),
            Subject::Pipeline(pipeline, _) => {
                pipeline.check()?;
                (pipeline.reference(profile), None)
            }
        };
        let is_assumed = own.is_assumed_by(profile) && !baseline.keeps_kernel_times;
        let reference = match own {
            _ if baseline.keeps_kernel_times => Reference::Unnamed,
            Reference::Unnamed if baseline.is_current => {
                Reference::Known(RecordedMachine::of(profile).into())
            }
            Reference::Known(_) | Reference::Unknown | Reference::Unnamed => own,
        };
        Ok(Self { subject, reference, assumed: is_assumed.then_some(&profile.name), need, effort })
    }

    fn reference_for(&self, profile: &Profile) -> &Reference {
        match self.assumed {
            Some(base) if base != profile.name => &Reference::Unknown,
            Some(_) | None => &self.reference,
        }
    }

    pub(crate) fn on(&self, machine: &Variant, detail: Detail) -> Result<Forecast, Error> {
        let mut profile = Cow::Borrowed(&machine.profile);
        if machine.host_speed != 1.0 {
            for part in ON_THE_HOST {
                profile = Cow::Owned(slowed(&profile, part, 1.0 / machine.host_speed));
            }
        }
        match self.subject {
            Subject::Schedule(schedule) => {
                let schedule = self.moved(schedule, machine);
                let total = simulate(&schedule, &profile)?.total;
                let interval = match detail {
                    Detail::TimeOnly => Interval::new(total, total),
                    Detail::WithInterval => Interval::around(total, &schedule, &profile)?,
                };
                let fits = self.need.and_then(|need| need.fits(profile.gpu.memory));
                Ok(Forecast { total, interval, fits, best: None })
            }
            Subject::Pipeline(pipeline, search) => {
                let mut pipeline = pipeline.clone();
                pipeline.follow(self.reference_for(&profile), &profile);
                pipeline.scale_kernels(1.0 / machine.kernel_speed);
                for time in [&mut pipeline.issue_time, &mut pipeline.host_time] {
                    *time = time.scaled(1.0 / machine.host_speed);
                }
                tuned(pipeline, search, &profile, detail, self.effort)
            }
        }
    }

    fn moved(&self, schedule: &Schedule, machine: &Variant) -> Schedule {
        let Variant { ref profile, kernel_speed, host_speed } = *machine;
        let mut moved = schedule.clone();
        self.reference_for(profile).carry(&mut moved, profile);
        if kernel_speed != 1.0 {
            moved.edit(|_, op| speed_up_kernel(op, kernel_speed));
        }
        if host_speed != 1.0 {
            moved.scale_times(1.0 / host_speed, is_on_host);
        }
        moved
    }
}

/// If no plan fits the GPU, the time is that of a GPU with memory enough.
fn tuned(
    mut pipeline: Pipeline,
    search: &Search,
    profile: &Profile,
    detail: Detail,
    effort: Effort,
) -> Result<Forecast, Error> {
    let (memory, own_limit) = (profile.gpu.memory, pipeline.device_memory);
    pipeline.device_memory = Some(own_limit.map_or(memory, |limit| limit.min(memory)));
    let best = tune::best(&pipeline, search, profile, effort).or_else(|_| {
        pipeline.device_memory = own_limit.or(Some(Bytes::new(u64::MAX)));
        tune::best(&pipeline, search, profile, effort)
    })?;
    let interval = match detail {
        Detail::TimeOnly => best.interval,
        Detail::WithInterval => tune::interval_of(&best, &pipeline, profile)?,
    };
    let fits = Some(best.device_bytes <= memory);
    Ok(Forecast { total: best.total, interval, fits, best: Some(best.plan) })
}

/// A collective follows the link between the GPUs.
fn speed_up_kernel(op: &mut Op, speed: f64) {
    if let Some(kernel) = op.kernel_mut()
        && !matches!(kernel.work, Work::Opaque(_))
    {
        kernel.work = kernel.work.scaled(1.0 / speed);
        kernel.device_bytes = Bytes::new((kernel.device_bytes.get() as f64 / speed) as u64);
    }
}

fn is_on_host(op: &Op) -> bool {
    op.host_time().is_some() || op.is_callback() || op.buffer_call().is_some()
}
