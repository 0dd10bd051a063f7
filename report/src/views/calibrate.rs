//! Words measurements, and the profiles that are fitted to them.

use lanecast_model::Time;
use lanecast_validation::{Calibration, CollectiveFit, MeasurementSet};

use crate::{
    Content, Reach, Report,
    table::{Table, cells},
    text::count,
};

impl Report {
    /// The measured time of each case.
    pub fn of_set(set: &MeasurementSet) -> Self {
        let mut report = Self::new(
            "Measurements",
            format!("Measured {} on {}.", count(set.cases.len(), "schedule"), set.device.name),
        );
        let rows = set.cases.iter().map(|case| {
            cells![
                case.name.clone(),
                Time::from_micros(case.measured_us()),
                Time::from_micros(case.issued_us)
            ]
        });
        report.section(
            Reach::Brief,
            "",
            Content::Table(Table::new(["case", "median", "last call returned"], rows)),
        );
        report
    }

    /// A fitted profile's main figures, and the quality of the fit.
    pub fn of_calibration(calibration: &Calibration) -> Self {
        let mut report = Self::of_profile(&calibration.profile);
        report.note(format!(
            "The fit misses its own {} by a median {:.1}% (90th percentile {:.1}%). For the error of predictions, run `validate`.",
            count(calibration.cases, "case"),
            calibration.fit_median_error_percent,
            calibration.fit_p90_error_percent
        ));
        if !calibration.undetermined.is_empty() {
            report.detail(format!(
                "Undetermined by these cases, and left near their defaults: {}.",
                calibration.undetermined.join(", ")
            ));
        }
        report
    }

    pub fn show_collective_fit(&mut self, fit: &CollectiveFit) {
        self.note(format!(
            "Collectives are fitted to {} of nccl-tests, and miss those by a median {:.1}%.",
            count(fit.times, "time"),
            fit.median_error_percent
        ));
    }
}
