//! A calibration is a fitted profile, with what should be known about it.

use lanecast_model::Profile;
use schemars::JsonSchema;
use serde::Serialize;

/// A fitted profile, and what should be known about it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Calibration {
    pub profile: Profile,
    pub cases: usize,
    /// The median error on those same cases. It measures the fit, not its predictions.
    pub fit_median_error_percent: f64,
    pub fit_p90_error_percent: f64,
    /// The parameters that the set says too little about. They stay near their starting values.
    pub undetermined: Vec<&'static str>,
    pub warnings: Vec<String>,
}
