//! Words measurements, fits and their errors.

use lanecast_model::Profile;
use lanecast_validation::{
    Calibration, CollectiveFit, Comparison, Errors, MeasurementSet, OperationComparison,
    Validation, first_departure,
};

use crate::{
    Content, Report, RowLink, Table,
    chart::{Scatter, ScatterCase},
    lanes::Lanes,
    text::{count, micros, provenance, range},
};

/// With fewer, even the whole range of the errors holds the median less than nine times in ten.
const CASES_FOR_CONFIDENCE: usize = 5;
const CASES_IN_BRIEF: usize = 10;

impl Report {
    /// How well `profile` predicts a set of measurements.
    pub fn of_validation(validation: &Validation, profile: &Profile) -> Self {
        let Validation { errors, cases, .. } = validation;
        let miss = if cases.len() == 1 { "misses" } else { "miss" };
        let mut report = Self::new(
            "Validation",
            format!(
                "{} on {} {miss} by {}.",
                count(cases.len(), "prediction"),
                validation.device,
                summary(errors)
            ),
        );
        if cases.len() >= CASES_FOR_CONFIDENCE {
            report
                .note(format!("The median is good to {}, with 90% confidence.", interval(errors)));
        }
        if let Some(repeatability) = &validation.repeatability {
            report.note(format!(
                "Odd and even rounds of the measurement differ by {}.",
                summary(repeatability)
            ));
        }
        report.note(format!(
            "{} Its 90% intervals hold {:.0}% of the cases.",
            provenance(profile),
            validation.coverage_percent
        ));

        let scatter = Scatter { cases: cases.iter().map(point).collect() };
        report.page_section("Error of each case", Content::Scatter(scatter));
        let families = validation.families.iter().map(|family| {
            let errors = &family.errors;
            let [median, p90] = [errors.median_error_percent, errors.p90_error_percent]
                .map(|error| format!("{error:.1}%"));
            vec![family.name.clone(), family.cases.to_string(), median, interval(errors), p90]
        });
        report.section(
            "Error by family",
            Content::Table(Table::new(
                ["family", ">cases", ">median", ">its interval", ">90th percentile"],
                families,
            )),
        );
        let titles = ["case", ">predicted", ">90% interval", ">measured", ">error"];
        report.section(
            "Cases, worst first",
            Content::Table(
                Table::new(titles, cases.iter().map(row))
                    .brief(CASES_IN_BRIEF)
                    .with_rows(RowLink::Case),
            ),
        );
        if let Some(case) = cases.iter().find(|case| !case.operations.is_empty()) {
            let departs = first_departure(&case.operations);
            report.note(divergence(case, departs));
            let why = Content::Paragraphs(vec![why_totals_differ(case)]);
            report.section(format!("Operations of {}", case.name), why);
            report
                .section("", Content::Timeline(vec![Lanes::comparing(&case.operations, departs)]));
        }
        report
    }

    /// The measured time of each case.
    pub fn of_set(set: &MeasurementSet) -> Self {
        let mut report = Self::new(
            "Measurements",
            format!("Measured {} on {}.", count(set.cases.len(), "schedule"), set.device.name),
        );
        let rows = set.cases.iter().map(|case| {
            vec![case.name.clone(), micros(case.measured_us()), micros(case.issued_us)]
        });
        report.section(
            "",
            Content::Table(Table::new(["case", ">median", ">last call returned"], rows)),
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
            report.note(format!(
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

fn summary(errors: &Errors) -> String {
    format!(
        "a median {:.1}% (90th percentile {:.1}%)",
        errors.median_error_percent, errors.p90_error_percent
    )
}

fn interval(errors: &Errors) -> String {
    let [low, high] = errors.median_interval_percent;
    format!("{low:.1} to {high:.1}%")
}

fn row(case: &Comparison) -> Vec<String> {
    vec![
        case.name.clone(),
        micros(case.predicted_us),
        range(case.interval),
        micros(case.measured_us),
        format!("{:+.1}%", case.error_percent),
    ]
}

fn point(case: &Comparison) -> ScatterCase {
    let Comparison { predicted_us, measured_us, error_percent, .. } = *case;
    let (predicted, measured) = (micros(predicted_us), micros(measured_us));
    ScatterCase {
        name: case.name.clone(),
        measured: measured_us,
        error_percent,
        detail: format!("{error_percent:+.1}%. Predicted {predicted}, and measured {measured}."),
    }
}

fn divergence(Comparison { name, operations, .. }: &Comparison, departs: Option<usize>) -> String {
    match departs.map(|index| (index, &operations[index])) {
        Some((index, first)) => format!(
            "{name} first goes wrong at operation {index}, {} on stream {}: predicted to end at {}, it ended at {}.",
            first.label,
            first.stream,
            micros(first.predicted_us[1]),
            micros(first.measured_us[1])
        ),
        None if operations.iter().any(|operation| operation.diverges) => format!(
            "In {name}, no one operation is off by more than the events that time it can tell, though the small differences add up."
        ),
        None => format!("In {name}, every operation ends about when it was predicted to."),
    }
}

fn why_totals_differ(case: &Comparison) -> String {
    let end = |time: fn(&OperationComparison) -> f64| {
        micros(case.operations.iter().map(time).fold(0.0, f64::max))
    };
    format!(
        "These timelines are of one separate run, with an event on each side of every operation, and they start with the first operation. So they end at {} as measured and {} as predicted, where the table has {} and {} without the events.",
        end(|operation| operation.measured_us[1]),
        end(|operation| operation.predicted_us[1]),
        micros(case.measured_us),
        micros(case.predicted_us)
    )
}
