//! Words what other hardware would buy.

mod costs;
mod points;
mod sweep;
mod upgrades;

use crate::Report;

const MOSTLY_PERCENT: f64 = 50.0;

/// A host that is the limit matters more than the `verdict` on the machines.
fn opening(verdict: String, host_percent: Option<f64>) -> Report {
    let Some(percent) = host_percent.filter(|&percent| percent > MOSTLY_PERCENT) else {
        return Report::new("What if", verdict);
    };
    let mut report = Report::new(
        "What if",
        format!(
            "Run `explain` first: the host takes {percent:.0}% of the time, and no GPU or link shortens that."
        ),
    );
    report.note(verdict);
    report
}
