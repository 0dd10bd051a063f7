//! Predicts a study's job on one of its machines.

use std::borrow::Cow;

use lanecast_model::{
    Bytes, DeviceOp, Error, ErrorSource, Interval, Op, Profile, RecordedMachine, Schedule, Time,
    TimedOn, simulate, slowed,
};

use super::{Baseline, Subject, axis::Variant};
use crate::{
    Pipeline, Plan, Search,
    memory::MemoryNeed,
    tune::{self, Effort},
};

/// What the host's own speed sets.
const ON_THE_HOST: [ErrorSource; 3] =
    [ErrorSource::Host, ErrorSource::Staging, ErrorSource::System];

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
    timed_on: TimedOn,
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
                TimedOn::of(&schedule.recorded_on, &schedule.recorded_machine),
                Some(MemoryNeed::of(schedule)?),
            ),
            Subject::Pipeline(pipeline, _) => {
                pipeline.check()?;
                (TimedOn::of(&pipeline.recorded_on, &pipeline.recorded_machine), None)
            }
        };
        let is_assumed = own.is_assumed_by(profile) && !baseline.keeps_kernel_times;
        let timed_on = match own {
            _ if baseline.keeps_kernel_times => TimedOn::Unnamed,
            TimedOn::Unnamed if baseline.is_current => {
                TimedOn::Known(RecordedMachine::of(profile).into())
            }
            TimedOn::Known(_) | TimedOn::Unknown | TimedOn::Unnamed => own,
        };
        Ok(Self { subject, timed_on, assumed: is_assumed.then_some(&profile.name), need, effort })
    }

    fn timed_on_for(&self, profile: &Profile) -> &TimedOn {
        match self.assumed {
            Some(base) if base != profile.name => &TimedOn::Unknown,
            Some(_) | None => &self.timed_on,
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
                    Detail::TimeOnly => Interval::exactly(total),
                    Detail::WithInterval => Interval::around(total, &schedule, &profile),
                };
                let fits = self.need.and_then(|need| need.fits(profile.gpu.memory));
                Ok(Forecast { total, interval, fits, best: None })
            }
            Subject::Pipeline(pipeline, search) => {
                let mut pipeline = pipeline.clone();
                pipeline.follow(self.timed_on_for(&profile), &profile);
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
        self.timed_on_for(profile).carry(&mut moved, profile);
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
        Detail::WithInterval => tune::interval_of(&best, &pipeline, profile),
    };
    let fits = Some(best.device_bytes <= memory);
    Ok(Forecast { total: best.total, interval, fits, best: Some(best.plan) })
}

/// A collective follows the link between the GPUs.
fn speed_up_kernel(op: &mut Op, speed: f64) {
    if let Some(DeviceOp::Kernel(kernel)) = op.work_mut() {
        kernel.work = kernel.work.scaled(1.0 / speed);
        kernel.device_bytes = Bytes::new((kernel.device_bytes.get() as f64 / speed) as u64);
    }
}

fn is_on_host(op: &Op) -> bool {
    op.host_time().is_some() || op.is_callback() || op.buffer_call().is_some()
}
