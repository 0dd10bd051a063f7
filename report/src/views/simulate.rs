//! Words a prediction, and what an import has read.

use std::path::Path;

use lanecast_model::{Interval, Outcome, Profile, Time};

use crate::{Report, text::count};

impl Report {
    /// What was read from a trace and written to `path`.
    pub fn of_import(operations: u64, recorded_span: Time, path: &Path) -> Self {
        let (operations, path) = (count(operations, "operation"), path.display());
        Self::new(
            "Import",
            format!("Wrote {operations}, which spanned {recorded_span} in the trace, to {path}."),
        )
    }

    pub fn of_simulation(outcome: &Outcome, interval: Interval, profile: &Profile) -> Self {
        let mut report = Self::new(
            "Prediction",
            format!("{} for {}.", outcome.total, count(outcome.operations, "operation")),
        );
        report.note(format!(
            "The last call returns at {}. The device's work spans {}.",
            outcome.issued, outcome.device_span
        ));
        report.rest_on(profile, interval);
        report
    }
}
