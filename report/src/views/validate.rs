//! Words how well a profile predicts a set of measurements.

use lanecast_model::{Profile, Time};
use lanecast_validation::{Comparison, Errors, Family, Validation};

use crate::{
    Content, Reach, Report,
    chart::{Scatter, ScatterCase},
    table::{Cell, RowLink, Table, cells},
    text::{count, micros, provenance},
};

/// With fewer, even the whole range of the errors holds the median less than nine times in ten.
const CASES_FOR_CONFIDENCE: usize = 5;
const ROWS_IN_BRIEF: usize = 3;
/// A profile that was fitted to its machine misses by less than this.
const POOR_PERCENT: f64 = 10.0;

impl Report {
    pub fn of_validation(validation: &Validation, profile: &Profile) -> Self {
        let Validation { errors, cases, device, .. } = validation;
        let miss = if cases.len() == 1 { "misses" } else { "miss" };
        let score = format!(
            "{} on {device} {miss} by {}.",
            count(cases.len(), "prediction"),
            summary(errors)
        );
        let is_poor = errors.median_error_percent > POOR_PERCENT;
        let advice = if is_poor { "Calibrate a profile on this machine: " } else { "" };
        let mut report = Self::new("Validation", format!("{advice}{score}"));
        if let Some(repeatability) = &validation.repeatability {
            report.note(format!(
                "The measurement has its own spread: its odd and even rounds differ by {}.",
                summary(repeatability)
            ));
        }
        if cases.len() >= CASES_FOR_CONFIDENCE {
            report.detail(format!(
                "The median is good to {}, with 90% confidence.",
                interval(errors)
            ));
        }
        report.be_as_sure_as(format!(
            "{} Its 90% intervals hold {:.0}% of the cases.",
            provenance(profile),
            validation.coverage_percent
        ));

        let scatter = Scatter { cases: cases.iter().map(point).collect() };
        report.section(Reach::Page, "Error of each case", Content::Scatter(scatter));
        let titles = ["family", "cases", "median", "its interval", "90th percentile"];
        let families = Table::new(titles, validation.families.iter().map(family_row));
        let reach =
            if cases.len() > validation.families.len() { Reach::Brief } else { Reach::FullText };
        report.section(
            reach,
            "Families, worst first",
            Content::Table(families.brief(ROWS_IN_BRIEF)),
        );
        let titles = ["case", "predicted", "90% interval", "measured", "spread", "error"];
        let cases = Table::new(titles, cases.iter().map(case_row)).with_rows(RowLink::Case);
        report.section(
            Reach::Brief,
            "Cases, worst first",
            Content::Table(cases.brief(ROWS_IN_BRIEF)),
        );
        report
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

fn family_row(Family { name, cases, errors }: &Family) -> Vec<Cell> {
    let [median, p90] = [errors.median_error_percent, errors.p90_error_percent]
        .map(|error| Cell::number(format!("{error:.1}%"), error));
    let interval = Cell::number(interval(errors), errors.median_interval_percent[0]);
    cells![name.clone(), Cell::count(*cases), median, interval, p90]
}

fn case_row(case: &Comparison) -> Vec<Cell> {
    let [predicted, measured] = [case.predicted_us, case.measured_us].map(Time::from_micros);
    let [quick, slow] = case.measured_spread_us;
    let spread = (slow - quick) / 2.0 / case.measured_us * 100.0;
    let spread = Cell::number(format!("±{spread:.1}%"), spread);
    cells![
        case.name.clone(),
        predicted,
        case.interval,
        measured,
        spread,
        Cell::error(case.error_percent)
    ]
}

fn point(case: &Comparison) -> ScatterCase {
    let Comparison { predicted_us, measured_us, error_percent, measured_spread_us, .. } = *case;
    let [predicted, measured] = [predicted_us, measured_us].map(micros);
    let [quick, slow] = measured_spread_us.map(micros);
    ScatterCase {
        name: case.name.clone(),
        measured: measured_us,
        error_percent,
        error_spread: measured_spread_us.map(|time| (predicted_us / time - 1.0) * 100.0),
        detail: format!(
            "{error_percent:+.1}%. Predicted {predicted}, and measured {measured}. Nine runs in ten took from {quick} to {slow}."
        ),
    }
}
