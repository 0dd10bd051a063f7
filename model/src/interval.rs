//! Works out how far a measured time may lie from its prediction, and which source of error is most
//! to blame for that.

use std::collections::BTreeMap;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    DeviceOp, ErrorSource, Fabric, Op, Profile, Schedule, Time, WithinMemory, Z_90, json, simulate,
    slowed,
};

/// A larger program, such as a long trace, is only slowed, and the effect mirrored.
const MOST_OPS_TRIED_BOTH_WAYS: usize = 100_000;

/// A range that holds the measured time nine times in ten.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Interval {
    #[serde(rename = "low_us", with = "json::Micros")]
    pub low: Time,
    #[serde(rename = "high_us", with = "json::Micros")]
    pub high: Time,
    /// The source of error that widens it most.
    pub least_certain: Option<ErrorSource>,
}

impl Interval {
    pub fn exactly(time: Time) -> Self {
        Self { low: time, high: time, least_certain: None }
    }

    /// The interval around `total`, which is what [`simulate`] gives for this input.
    pub fn around(total: Time, schedule: &Schedule, profile: &Profile) -> Self {
        Account::of(total, schedule, profile).interval()
    }

    /// The same interval around a time that is `factor` times as long.
    pub fn scaled(self, factor: f64) -> Self {
        Self { low: self.low.scaled(factor), high: self.high.scaled(factor), ..self }
    }

    pub fn contains(self, time: Time) -> bool {
        (self.low..=self.high).contains(&time)
    }
}

/// What each source of error can do to a total. A source counts only as far as the total depends on
/// it, so a program that is bound by its kernels gets a narrow interval even on a noisy host.
pub struct Account {
    total: Time,
    /// The squares of the logarithms of the factors, towards quicker and towards slower.
    effects: BTreeMap<ErrorSource, [f64; 2]>,
}

impl Account {
    /// One with no source of error yet.
    pub fn exact(total: Time) -> Self {
        Self { total, effects: BTreeMap::new() }
    }

    /// Simulates the program with each source at both ends of its spread.
    pub fn of(total: Time, schedule: &Schedule, profile: &Profile) -> Self {
        let mut account = Self::exact(total);
        let costed = schedule.costed_on(&profile.gpu);
        let schedule = costed.as_deref().unwrap_or(schedule);
        let is_large = schedule.walk().nth(MOST_OPS_TRIED_BOTH_WAYS).is_some();
        let sources = <ErrorSource as strum::VariantArray>::VARIANTS.iter();
        let reaching = sources.map(|&source| (source, reach(source, schedule, profile)));
        let reaching = reaching.filter(|&(source, [quicker, slower])| {
            quicker.max(slower) > 0.0 && can_matter(source, schedule)
        });
        let effect = |(source, [quicker, slower]): (ErrorSource, [f64; 2])| {
            let time_at = |factor| {
                if factor == 1.0 {
                    total
                } else {
                    time_with(source, factor, total, schedule, profile)
                }
            };
            let slowed = time_at(slower.exp());
            let is_mirrored = is_large && quicker == slower && source != ErrorSource::Kernels;
            let hurried = if is_mirrored {
                total.scaled(total.ratio(slowed))
            } else {
                time_at((-quicker).exp())
            };
            (source, [hurried, slowed])
        };
        let reaching = Vec::from_iter(reaching).into_par_iter().within_memory_for(Some(schedule));
        for (source, times) in reaching.map(effect).collect::<Vec<_>>() {
            account.add(source, times);
        }
        account
    }

    /// Adds a source of error that can make the total either of `times`.
    pub fn add(&mut self, source: ErrorSource, times: [Time; 2]) {
        for effect in times.map(|time| time.ratio(self.total).ln()) {
            if effect.is_finite() {
                self.effects.entry(source).or_default()[usize::from(effect > 0.0)] +=
                    effect.powi(2);
            }
        }
    }

    pub fn interval(&self) -> Interval {
        let reach =
            |side: usize| self.effects.values().map(|effect| effect[side]).sum::<f64>().sqrt();
        let widths = self.effects.iter().map(|(&source, [below, above])| (source, below + above));
        let widest = widths.filter(|&(_, width)| width > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
        Interval {
            low: self.total.scaled((-reach(0)).exp()),
            high: self.total.scaled(reach(1).exp()),
            least_certain: widest.map(|(source, _)| source),
        }
    }
}

/// How far `source` can move the logarithm of its times, towards quicker and towards slower.
fn reach(source: ErrorSource, schedule: &Schedule, profile: &Profile) -> [f64; 2] {
    let reach = schedule.uncertainty.reach_with(&profile.uncertainty, source);
    let is_costed = |op: &Op| op.collective().is_some_and(|collective| collective.time.is_none());
    if source == ErrorSource::Collectives && schedule.written_ops().any(is_costed) {
        return reach.map(|side| side.hypot(Z_90 * Fabric::of(profile).figures.error));
    }
    reach
}

/// What `total` becomes if `source` takes `factor` times as long.
fn time_with(
    source: ErrorSource,
    factor: f64,
    total: Time,
    schedule: &Schedule,
    profile: &Profile,
) -> Time {
    let with_scaled = |chosen: fn(&Op) -> bool, profile: &Profile| {
        let mut scaled = schedule.clone();
        scaled.scale_times(factor, chosen);
        simulate(&scaled, profile)
    };
    let outcome = if source == ErrorSource::HostWork {
        with_scaled(|op| op.host_time().is_some(), profile)
    } else if source == ErrorSource::Kernels {
        with_scaled(|op| op.kernel().is_some(), profile)
    } else if source == ErrorSource::Collectives {
        let mut slowed = profile.clone();
        slowed.gpu.collectives = Some(Fabric::of(profile).figures.slowed(factor));
        with_scaled(Op::is_collective, &slowed)
    } else if ErrorSource::PARTS.contains(&source) {
        simulate(schedule, &slowed(profile, source, factor))
    } else {
        return total.scaled(factor);
    };
    // At the edge of a parameter's range there is nothing further to try.
    outcome.map_or(total, |outcome| outcome.total)
}

/// Whether a source is worth the simulations, as most programs never use some parts of the machine.
fn can_matter(source: ErrorSource, schedule: &Schedule) -> bool {
    use ErrorSource::*;
    let mut ops = schedule.written_ops();
    match source {
        Host | Latency | Residual | HostWork | Kernels | Total => true,
        Link | Duplex | Staging => {
            let reaches_host = |work: &DeviceOp| !work.host_bytes().is_zero();
            ops.any(|op| op.copy().is_some() || op.work().is_some_and(reaches_host))
        }
        Collectives => ops.any(Op::is_collective),
        System => ops.any(|op| op.buffer_call().is_some() || op.is_callback()),
        Crowding | Contention => {
            let real = ops.filter_map(Op::kernel).filter(|kernel| kernel.real);
            let mut streams = real.map(|kernel| kernel.stream);
            let first = streams.next();
            streams.any(|stream| Some(stream) != first)
        }
    }
}
