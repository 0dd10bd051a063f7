use lanecast_model::{Interval, Outcome, Profile};

use crate::{
    Report,
    text::{confidence, count},
};

impl Report {
    /// The prediction for one schedule.
    pub fn of_simulation(outcome: &Outcome, interval: Interval, profile: &Profile) -> Self {
        let mut report = Self::new(
            "Prediction",
            format!("{} for {}.", outcome.total, count(outcome.operations, "operation")),
        );
        report.note(format!(
            "The last call returns at {}. The device's work spans {}.",
            outcome.issued, outcome.device_span
        ));
        report.note(confidence(profile, interval));
        report
    }
}
