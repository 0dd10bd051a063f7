//! How far a measured time may lie from its prediction.

use serde::Serialize;

use crate::{Error, Profile, Schedule, Subsystem, Time, simulate};

/// 90% of a normal distribution lies within this many standard deviations.
const Z_90: f64 = 1.645;
/// A longer program responds to its parameters as its first turns do.
const SAMPLE_CALLS: u64 = 20_000;

/// A range that holds the measured time nine times in ten.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Interval {
    /// The lower end.
    #[serde(rename = "low_us", serialize_with = "Time::serialize_micros")]
    pub low: Time,
    /// The upper end.
    #[serde(rename = "high_us", serialize_with = "Time::serialize_micros")]
    pub high: Time,
}

impl Interval {
    /// The 90% interval around `total`, which is what [`simulate`] gives for this input.
    ///
    /// Each part of the machine is made faster and slower by its [uncertainty](crate::Uncertainty),
    /// and the effects add up as independent errors do. So a program that is bound by its kernels
    /// gets a narrow interval even on a noisy host.
    pub fn around(total: Time, schedule: &Schedule, profile: &Profile) -> Result<Self, Error> {
        let sample = schedule.shortened(SAMPLE_CALLS);
        let usual = simulate(&sample, profile)?.total;
        let mut uncertainty = profile.uncertainty.clone();
        let mut reach = [(Z_90 * uncertainty.residual).powi(2); 2];
        for subsystem in Subsystem::ALL {
            let spread = Z_90 * *uncertainty.of(subsystem);
            for change in [-spread, spread] {
                // At the edge of a parameter's range there is nothing further to try.
                let Ok(changed) = simulate(&sample, &profile.slowed(subsystem, change.exp()))
                else {
                    continue;
                };
                if usual > Time::ZERO {
                    let effect = changed.total.ratio(usual).ln();
                    reach[usize::from(effect > 0.0)] += effect.powi(2);
                }
            }
        }
        let [below, above] = reach.map(f64::sqrt);
        Ok(Self { low: total.scaled((-below).exp()), high: total.scaled(above.exp()) })
    }

    /// Whether `time` lies within the interval.
    pub fn contains(self, time: Time) -> bool {
        (self.low..=self.high).contains(&time)
    }
}
