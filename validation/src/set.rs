//! A measurement set holds schedules with the times that one machine took for them.

use lanecast_hardware::Device;
use lanecast_model::{Error, Format, Schedule, Shape, Time, Version, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};

use crate::statistics::median;

/// Measurements from one machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MeasurementSet {
    version: Version,
    pub device: Device,
    pub method: String,
    pub cases: Vec<Case>,
    /// What `measure --json` prints is a set too. Its notes and warnings can be found again from the times.
    #[serde(default, rename = "notes", skip_serializing, deserialize_with = "skip")]
    printed_notes: (),
    #[serde(default, rename = "warnings", skip_serializing, deserialize_with = "skip")]
    printed_warnings: (),
}

fn skip<'de, D: Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    IgnoredAny::deserialize(input).map(drop)
}

/// One schedule and its measured times, in microseconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MeasuredCase")]
pub struct Case {
    /// A label. What stands before its first `/` is its family.
    pub name: String,
    pub schedule: Schedule,
    /// The timed runs of each round.
    pub total_us: Vec<Vec<f64>>,
    /// The median time at which the last call returned.
    pub issued_us: f64,
    /// The median time at which each `sync` returned; empty where there are more than 8.
    #[serde(default)]
    pub syncs_us: Vec<f64>,
    /// The start and end of each operation outside a graph, in order of issue, from a separate run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operations_us: Vec<[f64; 2]>,
}

impl MeasurementSet {
    pub fn new(device: Device, method: impl Into<String>, cases: Vec<Case>) -> Self {
        Self {
            version: Version,
            device,
            method: method.into(),
            cases,
            printed_notes: (),
            printed_warnings: (),
        }
    }

    /// Reads a set from JSON and checks it.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let set: Self = Format::Json.parse(text)?;
        set.check()?;
        Ok(set)
    }

    /// Adds the cases of another set of the same machine.
    pub fn join(&mut self, other: Self) -> Result<(), Error> {
        let (own, theirs) = (&self.device.name, &other.device.name);
        if own != theirs {
            let mistake = format!("this set is from {theirs}, and the first from {own}");
            return Err(Error::new(mistake).at("device.name"));
        }
        if !self.method.contains(&other.method) {
            self.method = format!("{}; and {}", self.method, other.method);
        }
        self.device.products.extend(other.device.products);
        self.cases.extend(other.cases);
        Ok(())
    }

    /// Finds cases that are not valid schedules or hold no usable time.
    pub fn check(&self) -> Result<(), Error> {
        if self.cases.is_empty() {
            return Err(Error::new("the set has no cases").at("cases"));
        }
        for (index, timed) in self.device.products.iter().enumerate() {
            let place = format!("device.products[{index}]");
            Shape::Product(timed.product).check().map_err(|why| Error::new(why).at(&place))?;
            if ![timed.time_us, timed.rested_us].iter().all(is_run_time) {
                return Err(Error::new("a product must take over 0 and under 100 days").at(place));
            }
        }
        let mut cases = self.cases.iter().enumerate();
        cases.try_for_each(|(index, case)| {
            case.check().map_err(|error| error.within(&format!("cases[{index}]")))
        })
    }
}

impl Case {
    /// The measured time: the median of all runs.
    pub fn measured_us(&self) -> f64 {
        median(self.total_us.iter().flatten().copied())
    }

    /// What stands before the first `/` of the name.
    pub fn family(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// The median of each round that has runs.
    pub(crate) fn round_medians(&self) -> Vec<f64> {
        let rounds = self.total_us.iter().filter(|round| !round.is_empty());
        rounds.map(|round| median(round.iter().copied())).collect()
    }

    fn check(&self) -> Result<(), Error> {
        self.schedule.check().map_err(|error| error.within("schedule"))?;
        let mut runs = self.total_us.iter().flatten().peekable();
        if runs.peek().is_none() {
            return Err(Error::new("the case has no timed run").at("total_us"));
        }
        if !runs.all(is_run_time) {
            return Err(Error::new("a run must take over 0 and under 100 days").at("total_us"));
        }
        if !in_range(&self.issued_us) || !self.syncs_us.iter().all(in_range) {
            return Err(Error::new("`issued_us` and `syncs_us` must lie between 0 and 100 days"));
        }
        Ok(())
    }
}

fn in_range(micros: &f64) -> bool {
    *micros >= 0.0 && Time::from_micros(*micros) <= limits::TIME
}

fn is_run_time(micros: &f64) -> bool {
    in_range(micros) && *micros > 0.0
}
