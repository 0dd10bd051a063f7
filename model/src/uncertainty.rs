//! Profiles and schedules say how far they can be trusted in the same way: by named sources of
//! error, each with its spread. An [interval](crate::Interval) adds up what each does to the total.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, keywords};

/// 90% of a normal distribution lies within this many standard deviations.
pub const Z_90: f64 = 1.645;
/// With this deviation an interval spans a factor of 700.
const LARGEST: f64 = 2.0;

keywords! {
    /// Something that a prediction can be wrong about. The sources err independently.
    pub enum ErrorSource as "source of error" {
        /// The cost of the host's calls.
        Host,
        /// Start-ups, launch latencies and hand-offs.
        Latency,
        /// The time that bytes spend on a link in one direction.
        Link,
        /// The slowdown when both directions are in use.
        Duplex,
        /// The host's staging of pageable memory.
        Staging,
        /// Allocating, pinning and callbacks, which go through the operating system.
        System,
        /// How much a full GPU slows a small real kernel.
        Crowding,
        /// The time of all real kernels while they compete.
        Contention,
        /// What the parts of a machine leave unexplained of a total.
        Residual,
        /// The time of all `host` operations together.
        HostWork as "host_work",
        /// The time of all kernels together.
        Kernels,
        /// The time of all collectives together.
        Collectives,
        /// A program's total, whatever it consists of.
        Total,
    }
}

impl ErrorSource {
    /// The parts that the host's own speed sets.
    pub const ON_THE_HOST: [Self; 3] = [Self::Host, Self::Staging, Self::System];

    /// The parts of a machine, whose parameters err together.
    pub const PARTS: [Self; 8] = [
        Self::Host,
        Self::Latency,
        Self::Link,
        Self::Duplex,
        Self::Staging,
        Self::System,
        Self::Crowding,
        Self::Contention,
    ];
}

/// Standard deviations of the logarithm of a time. For small values, 0.01 is 1%.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a deviation, or one towards quicker and one towards slower"
)]
enum Spread {
    Even(f64),
    Uneven([f64; 2]),
}

/// The spread of each source of error. One that is left out has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Uncertainty(BTreeMap<ErrorSource, Spread>);

impl Uncertainty {
    /// The deviations towards quicker and towards slower.
    pub fn of(&self, source: ErrorSource) -> [f64; 2] {
        match *self.0.get(&source).unwrap_or(&Spread::Even(0.0)) {
            Spread::Even(deviation) => [deviation; 2],
            Spread::Uneven(deviations) => deviations,
        }
    }

    /// How far a 90% interval reaches in the logarithm of a time, with the errors of `other` too.
    pub fn reach_with(&self, other: &Self, source: ErrorSource) -> [f64; 2] {
        [0, 1].map(|side| Z_90 * self.of(source)[side].hypot(other.of(source)[side]))
    }

    /// The larger of its deviations.
    pub fn deviation(&self, source: ErrorSource) -> f64 {
        let [quicker, slower] = self.of(source);
        quicker.max(slower)
    }

    pub fn set(&mut self, source: ErrorSource, deviation: f64) {
        self.0.insert(source, Spread::Even(deviation.min(LARGEST)));
    }

    pub fn raise_to(&mut self, source: ErrorSource, deviation: f64) {
        self.set(source, deviation.max(self.deviation(source)));
    }

    /// Adds an independent error with these deviations, towards quicker and towards slower.
    pub fn widen(&mut self, source: ErrorSource, added: [f64; 2]) {
        let [quicker, slower] =
            [0, 1].map(|side| self.of(source)[side].hypot(added[side]).min(LARGEST));
        if quicker != slower {
            self.0.insert(source, Spread::Uneven([quicker, slower]));
        } else if quicker > 0.0 {
            self.set(source, quicker);
        }
    }

    /// Every one of the `required` sources must be there.
    pub(crate) fn check(&self, required: &[ErrorSource]) -> Result<(), Error> {
        if let Some(source) = required.iter().find(|source| !self.0.contains_key(source)) {
            return Err(Error::new(format!("missing field `{source}`")).at("uncertainty"));
        }
        for &source in self.0.keys() {
            if let Some(value) =
                self.of(source).into_iter().find(|value| !(0.0..=LARGEST).contains(value))
            {
                let mistake = format!("must be from 0 to {LARGEST}, not {value}");
                return Err(Error::new(mistake).at(format!("uncertainty.{source}")));
            }
        }
        Ok(())
    }
}

/// A quantity in the likely case, and in the least and the most that cannot be ruled out.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Estimate {
    pub low: f64,
    pub likely: f64,
    pub high: f64,
}

impl Estimate {
    pub fn exactly(value: f64) -> Self {
        Self { low: value, likely: value, high: value }
    }

    /// The same, in a range that also holds `value`.
    pub fn or(self, value: f64) -> Self {
        Self { low: self.low.min(value), high: self.high.max(value), ..self }
    }

    /// Adds `times` as much as `other`.
    pub fn add(&mut self, other: Self, times: f64) {
        self.low += other.low * times;
        self.likely += other.likely * times;
        self.high += other.high * times;
    }

    pub(crate) fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { low: change(self.low), likely: change(self.likely), high: change(self.high) }
    }

    /// The range as a spread, so that it can enter an [`Uncertainty`].
    pub fn deviations(self) -> [f64; 2] {
        let deviation = |end: f64| (end / self.likely).ln().abs() / Z_90;
        if self.likely > 0.0 { [self.low, self.high].map(deviation) } else { [0.0; 2] }
    }
}
