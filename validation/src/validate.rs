//! Scores a profile's predictions against measurements.

use std::collections::BTreeMap;

use lanecast_model::{Error, Interval, Profile, Time, simulate};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Case, MeasurementSet, OperationComparison,
    operations::compare,
    statistics::{median, quantile, quantile_interval},
};

/// How well a profile predicts a set.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Validation {
    pub device: String,
    #[serde(flatten)]
    pub errors: Errors,
    /// The share of the cases whose measured time lies within the predicted 90% interval.
    pub coverage_percent: f64,
    /// How much odd and even rounds differ: the error that no model could get under.
    pub repeatability: Option<Errors>,
    /// The errors of each family, worst first.
    pub families: Vec<Family>,
    /// Each case, worst first.
    pub cases: Vec<Comparison>,
    pub warnings: Vec<String>,
}

/// A summary of absolute errors.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Errors {
    pub median_error_percent: f64,
    /// A 90% confidence interval for the median, over programs like these.
    pub median_interval_percent: [f64; 2],
    pub p90_error_percent: f64,
    pub max_error_percent: f64,
}

/// The cases whose names agree up to the first `/`.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Family {
    pub name: String,
    pub cases: usize,
    #[serde(flatten)]
    pub errors: Errors,
}

/// One prediction beside its measurement.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "ScoredCase")]
pub struct Comparison {
    /// Its place among the cases of the set.
    #[serde(skip)]
    pub index: usize,
    pub name: String,
    pub predicted_us: f64,
    /// The median of the measured runs.
    pub measured_us: f64,
    /// Where the model expects the measured time, nine times in ten.
    #[serde(flatten)]
    pub interval: Interval,
    /// A 90% confidence interval for the measured median.
    pub measured_interval_us: [f64; 2],
    /// The times between which nine in ten of the measured runs lie.
    pub measured_spread_us: [f64; 2],
    /// Positive if the prediction is too slow.
    pub error_percent: f64,
    /// Each operation's start and end, if they were measured.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<OperationComparison>,
}

/// Predicts each case of `set` with `profile`.
pub fn validate(set: &MeasurementSet, profile: &Profile) -> Result<Validation, Error> {
    set.check()?;
    let of_case = |(index, case)| {
        comparison(index, case, profile).map_err(|error| error.within(&format!("cases[{index}]")))
    };
    let compared: Vec<Result<Comparison, Error>> =
        set.cases.par_iter().enumerate().map(of_case).collect();
    let mut cases = compared.into_iter().collect::<Result<Vec<_>, _>>()?;

    let mut by_family: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for (case, compared) in set.cases.iter().zip(&cases) {
        by_family.entry(case.family()).or_default().push(compared.error_percent);
    }
    let family = |(name, errors): (&str, Vec<f64>)| Family {
        name: name.into(),
        cases: errors.len(),
        errors: Errors::of(errors),
    };
    let mut families: Vec<Family> = by_family.into_iter().map(family).collect();
    families
        .sort_by(|a, b| b.errors.median_error_percent.total_cmp(&a.errors.median_error_percent));
    cases.sort_by(|a, b| b.error_percent.abs().total_cmp(&a.error_percent.abs()));

    let covered =
        cases.iter().filter(|case| case.interval.contains(Time::from_micros(case.measured_us)));
    let halves: Vec<f64> = set.cases.iter().filter_map(difference_of_halves).collect();
    Ok(Validation {
        device: set.device.name.clone(),
        errors: Errors::of(cases.iter().map(|case| case.error_percent).collect()),
        coverage_percent: covered.count() as f64 / cases.len() as f64 * 100.0,
        repeatability: (!halves.is_empty()).then(|| Errors::of(halves)),
        families,
        cases,
        warnings: set.warnings(),
    })
}

fn comparison(index: usize, case: &Case, profile: &Profile) -> Result<Comparison, Error> {
    let predicted =
        simulate(&case.schedule, profile).map_err(|error| error.within("schedule"))?.total;
    let (predicted_us, measured_us) = (predicted.micros(), case.measured_us());
    let runs = case.total_us.concat();
    Ok(Comparison {
        index,
        name: case.name.clone(),
        predicted_us,
        measured_us,
        interval: Interval::around(predicted, &case.schedule, profile),
        measured_interval_us: quantile_interval(&runs, 0.5),
        measured_spread_us: [0.05, 0.95].map(|share| quantile(runs.iter().copied(), share)),
        error_percent: (predicted_us / measured_us - 1.0) * 100.0,
        operations: compare(case, profile)?,
    })
}

fn difference_of_halves(case: &Case) -> Option<f64> {
    let half = |first| median(case.total_us.iter().skip(first).step_by(2).flatten().copied());
    Some((half(0) / half(1) - 1.0) * 100.0).filter(|difference| difference.is_finite())
}

impl Errors {
    /// Sums up one or more signed errors.
    fn of(mut errors: Vec<f64>) -> Self {
        errors.iter_mut().for_each(|error| *error = error.abs());
        let at = |share| quantile(errors.iter().copied(), share);
        Self {
            median_error_percent: at(0.5),
            median_interval_percent: quantile_interval(&errors, 0.5),
            p90_error_percent: at(0.9),
            max_error_percent: at(1.0),
        }
    }
}
