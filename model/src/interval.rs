//! How far a measured time may lie from its prediction.

use serde::Serialize;
use strum::VariantArray;

use crate::{
    Action, DeviceOp, Error, Op, Profile, Schedule, Subsystem, Time, json, simulate, slowed,
};

/// 90% of a normal distribution lies within this many standard deviations.
pub const Z_90: f64 = 1.645;
/// A larger program, such as a long trace, is only slowed, and the effect mirrored.
const MOST_OPS_TRIED_BOTH_WAYS: usize = 100_000;

/// A range that holds the measured time nine times in ten.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Interval {
    /// The lower end.
    #[serde(rename = "low_us", with = "json::Micros")]
    pub low: Time,
    /// The upper end.
    #[serde(rename = "high_us", with = "json::Micros")]
    pub high: Time,
}

impl Interval {
    /// The range from `low` to `high`.
    pub fn new(low: Time, high: Time) -> Self {
        Self { low, high }
    }

    /// The 90% interval around `total`, which is what [`simulate`] gives for this input.
    ///
    /// Each part of the machine is made faster and slower by its [uncertainty](crate::Uncertainty),
    /// and so are the host's work and the kernels by the [schedule's](crate::Doubt). The effects add up as independent
    /// errors do. So a program that is bound by its kernels gets a narrow interval even on a noisy host.
    pub fn around(total: Time, schedule: &Schedule, profile: &Profile) -> Result<Self, Error> {
        let is_large = schedule.walk().nth(MOST_OPS_TRIED_BOTH_WAYS).is_some();
        let directions: &[f64] = if is_large { &[1.0] } else { &[-1.0, 1.0] };
        let factors =
            |deviation: f64| directions.iter().map(move |way| (way * Z_90 * deviation).exp());

        let (mut uncertainty, doubt) = (profile.uncertainty.clone(), schedule.uncertainty);
        let mut reach = [(Z_90 * uncertainty.residual.hypot(doubt.total)).powi(2); 2];
        let effect_of = |schedule: &Schedule, profile: &Profile| {
            // At the edge of a parameter's range there is nothing further to try.
            let changed = simulate(schedule, profile);
            let effect = changed.map_or(0.0, |changed| changed.total.ratio(total).ln());
            if effect.is_finite() { effect } else { 0.0 }
        };
        let mut add_effect_of = |schedule: &Schedule, profile: &Profile| {
            let effect = effect_of(schedule, profile);
            reach[usize::from(effect > 0.0)] += effect.powi(2);
        };
        for &part in Subsystem::VARIANTS.iter().filter(|&&part| can_matter(part, schedule)) {
            for factor in factors(*part.deviation(&mut uncertainty)) {
                add_effect_of(schedule, &slowed(profile, part, factor));
            }
        }
        if doubt.host_work > 0.0 {
            for factor in factors(doubt.host_work) {
                add_effect_of(&with_host_work_scaled(schedule, factor), profile);
            }
        }
        if let [_] = directions {
            reach[0] = reach[1];
        }
        for (side, way) in [-1.0, 1.0].into_iter().enumerate() {
            if doubt.kernels[side] > 0.0 {
                let factor = (way * Z_90 * doubt.kernels[side]).exp();
                reach[side] += effect_of(&with_kernels_scaled(schedule, factor), profile).powi(2);
            }
        }
        let [below, above] = reach.map(f64::sqrt);
        Ok(Self { low: total.scaled((-below).exp()), high: total.scaled(above.exp()) })
    }

    /// The same interval around a time that is `factor` times as long.
    pub fn scaled(self, factor: f64) -> Self {
        Self { low: self.low.scaled(factor), high: self.high.scaled(factor) }
    }

    /// Whether `time` lies within the interval.
    pub fn contains(self, time: Time) -> bool {
        (self.low..=self.high).contains(&time)
    }
}

fn with_host_work_scaled(schedule: &Schedule, factor: f64) -> Schedule {
    let mut scaled = schedule.clone();
    scaled.edit(|_, op| {
        if let Action::Compute(time) = &mut op.action {
            *time = time.scaled(factor);
        }
    });
    scaled
}

fn with_kernels_scaled(schedule: &Schedule, factor: f64) -> Schedule {
    let mut scaled = schedule.clone();
    scaled.edit(|_, op| {
        if let Some(kernel) = op.kernel_mut() {
            kernel.work = kernel.work.scaled(factor);
        }
    });
    scaled
}

/// Whether a part of the machine is worth the simulations, as most programs never use some.
fn can_matter(subsystem: Subsystem, schedule: &Schedule) -> bool {
    let mut ops = schedule.written_ops();
    match subsystem {
        Subsystem::Host | Subsystem::Latency => true,
        Subsystem::Link | Subsystem::Duplex | Subsystem::Staging => {
            let reaches_host = |work: &DeviceOp| !work.host_bytes().is_zero();
            ops.any(|op| op.copy().is_some() || op.work().is_some_and(reaches_host))
        }
        Subsystem::System => ops.any(|op| op.buffer_call().is_some() || op.is_callback()),
        Subsystem::Crowding | Subsystem::Contention => {
            let is_real = |op: &&Op| op.kernel().is_some_and(|kernel| kernel.real);
            let mut streams = ops.filter(is_real).map(Op::stream);
            let first = streams.next();
            streams.any(|stream| Some(stream) != first)
        }
    }
}
