use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::Error;

/// As for a profile. An interval then spans a factor of 700.
const LARGEST: f64 = 2.0;

/// How far a schedule's own times can be trusted, as standard deviations of their logarithms.
///
/// An import sets it, and it widens the [interval](crate::Interval) of every prediction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Doubt {
    /// Of the time of all `host` operations together.
    pub host_work: f64,
    /// Of the time of all kernels together: towards quicker, and towards slower.
    #[serde(skip_serializing_if = "is_default")]
    pub kernels: [f64; 2],
    /// Of the total, whatever it consists of.
    pub total: f64,
}

impl Doubt {
    /// Adds an independent error of `deviation` to the total's.
    pub fn widen(&mut self, deviation: f64) {
        self.total = self.total.hypot(deviation).min(LARGEST);
    }

    /// The same for the kernels'.
    pub fn widen_kernels(&mut self, deviations: [f64; 2]) {
        for (own, added) in self.kernels.iter_mut().zip(deviations) {
            *own = own.hypot(added).min(LARGEST);
        }
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        let Self { host_work, kernels: [quicker, slower], total } = self;
        let all =
            [("host_work", host_work), ("kernels", quicker), ("kernels", slower), ("total", total)];
        for (name, value) in all {
            if !(0.0..=LARGEST).contains(&value) {
                let mistake = format!("must be from 0 to {LARGEST}, not {value}");
                return Err(Error::new(mistake).at(format!("uncertainty.{name}")));
            }
        }
        Ok(())
    }
}
