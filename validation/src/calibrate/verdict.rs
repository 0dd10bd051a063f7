//! Decides whether a fit is good enough to be called measured.

use lanecast_model::{ErrorSource, Profile, SourceKind};

use super::calibration::Calibration;

/// Fits to real machines, even busy ones, miss their own cases by a third of these or less.
const WORST_MEDIAN_PERCENT: f64 = 10.0;
const WORST_P90_PERCENT: f64 = 50.0;
/// Nearly every program's time rests on these.
const ESSENTIAL: [&str; 4] =
    ["host.copy", "host.kernel", "link.h2d_efficiency", "link.d2h_efficiency"];
/// A link's packets are taken to be a little smaller than some hosts' are.
const MOST_EFFICIENCY: f64 = 1.15;
/// The standard deviation of what has not been measured, on an unknown machine.
const UNMEASURED: f64 = 0.5;

/// A doubtful fit becomes an estimate with wide intervals, and a warning says why.
pub(super) fn judge(calibration: &mut Calibration, link_is_known: bool) {
    let Some((seen, cause)) = flaw(calibration, link_is_known) else { return };
    let seen = format!("The profile is only an estimate, as {seen}.");
    let missed_by = (calibration.fit_median_error_percent / 100.0).ln_1p();
    let Profile { source, uncertainty, .. } = &mut calibration.profile;
    source.kind = SourceKind::Estimated;
    source.note = format!("{} {seen}", source.note);
    ErrorSource::PARTS.into_iter().for_each(|part| uncertainty.raise_to(part, UNMEASURED));
    uncertainty.raise_to(ErrorSource::Residual, missed_by);
    let remedy = "Check the set, or take one with `lanecast calibrate`.";
    calibration.warnings.insert(0, format!("{seen} {cause} {remedy}"));
}

/// What was seen, and its likely cause.
fn flaw(calibration: &Calibration, link_is_known: bool) -> Option<(String, &'static str)> {
    let Calibration { profile, undetermined, .. } = calibration;
    let (median, p90) = (calibration.fit_median_error_percent, calibration.fit_p90_error_percent);
    let efficiency = profile.link.h2d_efficiency.max(profile.link.d2h_efficiency);
    let lacking: Vec<&str> =
        ESSENTIAL.into_iter().filter(|key| undetermined.contains(key)).collect();
    let wrong_times = "The times may not be in microseconds, or not those of these schedules, or the machine was very busy.";
    Some(if median > WORST_MEDIAN_PERCENT || p90 > WORST_P90_PERCENT {
        (
            format!("it misses its own cases by a median {median:.0}% (90th percentile {p90:.0}%)"),
            wrong_times,
        )
    } else if link_is_known && efficiency > MOST_EFFICIENCY {
        (format!("its copies are {efficiency:.1} times as fast as the link can be"), wrong_times)
    } else if !lacking.is_empty() {
        (
            format!("the cases leave {} undetermined", lacking.join(", ")),
            "The set has too few copies or launches.",
        )
    } else {
        return None;
    })
}
