//! Predicts a study's job on one of its machines.

use lanecast_model::{
    Bytes, Error, Interval, Profile, Schedule, Time, TimedOn, simulate, simulate_abridged,
};

use super::{Baseline, Subject};
use crate::{
    Choices, CriticalPath, Layers, Pipeline, Placement, Plan, Rewrite, Search, Variant, WaitedFor,
    memory::MemoryNeed,
    offload::Planner,
    tune::{self, Effort},
};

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
    pub(crate) placement: Option<Placement>,
}

/// A baseline, with what holds for all its machines worked out.
pub(crate) struct Forecaster<'a> {
    subject: Subject<'a>,
    rewrites: &'a [Rewrite],
    timed_on: TimedOn,
    /// The name of the base profile, if its GPU is only assumed. No other machine compares with it.
    assumed: Option<&'a str>,
    /// A pipeline's depends on its plan.
    pub(crate) need: Option<MemoryNeed>,
}

impl<'a> Forecaster<'a> {
    pub(crate) fn of(baseline: &Baseline<'a>) -> Result<Self, Error> {
        let Baseline { subject, profile, rewrites, .. } = *baseline;
        let own = match subject {
            Subject::Schedule(schedule) => {
                TimedOn::of(&schedule.recorded_on, &schedule.recorded_machine)
            }
            Subject::Pipeline(pipeline, _) => {
                pipeline.check()?;
                TimedOn::of(&pipeline.recorded_on, &pipeline.recorded_machine)
            }
            Subject::Layers(layers, _) => {
                layers.check()?;
                TimedOn::of(&layers.recorded_on, &layers.recorded_machine)
            }
        };
        let is_assumed = own.is_assumed_by(profile) && !baseline.keeps_kernel_times;
        let timed_on = match own {
            _ if baseline.keeps_kernel_times => TimedOn::Unnamed,
            _ if baseline.is_current => own.or_on(profile),
            TimedOn::Known(_) | TimedOn::Unknown | TimedOn::Unnamed => own,
        };
        let assumed = is_assumed.then_some(&*profile.name);
        let mut forecaster = Self { subject, rewrites, timed_on, assumed, need: None };
        if let Subject::Schedule(schedule) = subject {
            let start = baseline.start();
            let rewritten = (!rewrites.is_empty()).then(|| forecaster.moved(schedule, &start).0);
            forecaster.need = Some(MemoryNeed::of(rewritten.as_ref().unwrap_or(schedule))?);
        }
        Ok(forecaster)
    }

    fn timed_on_for(&self, profile: &Profile) -> &TimedOn {
        match self.assumed {
            Some(base) if base != profile.name => &TimedOn::Unknown,
            Some(_) | None => &self.timed_on,
        }
    }

    pub(crate) fn on(&self, machine: &Variant, detail: Detail) -> Result<Forecast, Error> {
        self.with_effort(machine, detail, Effort::Full)
    }

    /// `effort` is that of the search for a pipeline's plan.
    pub(crate) fn with_effort(
        &self,
        machine: &Variant,
        detail: Detail,
        effort: Effort,
    ) -> Result<Forecast, Error> {
        machine.check_ranks(self.subject.schedule())?;
        match self.subject {
            Subject::Schedule(schedule) => {
                let (schedule, profile) = self.moved(schedule, machine);
                let total = simulate(&schedule, &profile)?.total;
                let interval = match detail {
                    Detail::TimeOnly => Interval::exactly(total),
                    Detail::WithInterval => Interval::around(total, &schedule, &profile),
                };
                let fits = self.need.and_then(|need| need.fits(&profile));
                Ok(Forecast { total, interval, fits, best: None, placement: None })
            }
            Subject::Pipeline(pipeline, search) => {
                tuned(self.moved_job(pipeline, machine), search, &machine.machine(), detail, effort)
            }
            Subject::Layers(layers, choices) => {
                let best = self.planner(layers, choices, machine)?.best()?;
                Ok(Forecast {
                    total: best.pass,
                    interval: best.interval,
                    fits: Some(best.pinned_bytes <= machine.profile.host.memory),
                    best: None,
                    placement: Some(best),
                })
            }
        }
    }

    /// The percentage of the job's critical path on `machine` that is the host's.
    pub(crate) fn host_percent(&self, machine: &Variant) -> Option<f64> {
        let (schedule, profile) = match self.subject {
            Subject::Schedule(schedule) => self.moved(schedule, machine),
            Subject::Pipeline(pipeline, _) => {
                let (plan, profile) =
                    (self.on(machine, Detail::TimeOnly).ok()?.best?, machine.machine());
                (self.moved_job(pipeline, machine).schedule(&plan, &profile), profile)
            }
            Subject::Layers(layers, choices) => {
                let planner = self.planner(layers, choices, machine).ok()?;
                (planner.schedule(&planner.best().ok()?), machine.machine())
            }
        };
        let timeline = simulate_abridged(&schedule, &profile).ok()?;
        let shares = CriticalPath::of(&schedule, &timeline).shares().into_iter();
        let on_host = shares.filter(|share| WaitedFor::ON_THE_HOST.contains(&share.waited_for));
        Some(100.0 * on_host.map(|share| share.time).sum::<Time>().ratio(timeline.outcome.total))
            .filter(|percent| percent.is_finite())
    }

    fn moved(&self, schedule: &Schedule, machine: &Variant) -> (Schedule, Profile) {
        let (mut moved, mut profile) = (schedule.clone(), machine.machine());
        machine.carry(&mut moved, self.timed_on_for(&profile));
        if !self.rewrites.is_empty() {
            Rewrite::apply_all(self.rewrites, &mut moved, &mut profile);
        }
        (moved, profile)
    }

    fn planner(
        &self,
        layers: &Layers,
        choices: &Choices,
        machine: &Variant,
    ) -> Result<Planner, Error> {
        Planner::new(layers, choices, machine, self.timed_on_for(&machine.profile))
    }

    fn moved_job(&self, pipeline: &Pipeline, machine: &Variant) -> Pipeline {
        let mut moved = pipeline.clone();
        machine.carry_job(&mut moved, self.timed_on_for(&machine.profile));
        moved
    }
}

/// If no plan fits, the time is that of a machine with memory enough.
fn tuned(
    pipeline: Pipeline,
    search: &Search,
    profile: &Profile,
    detail: Detail,
    effort: Effort,
) -> Result<Forecast, Error> {
    let best = tune::best(&pipeline, search, profile, effort).or_else(|_| {
        let mut roomy = profile.clone();
        (roomy.gpu.memory, roomy.host.memory) = (Bytes::new(u64::MAX), Bytes::new(u64::MAX));
        tune::best(&pipeline, search, &roomy, effort)
    })?;
    let interval = match detail {
        Detail::TimeOnly => best.interval,
        Detail::WithInterval => tune::interval_of(&best, &pipeline, profile),
    };
    let fits =
        Some(best.device_bytes <= profile.gpu.memory && best.pinned_bytes <= profile.host.memory);
    Ok(Forecast { total: best.total, interval, fits, best: Some(best.plan), placement: None })
}
