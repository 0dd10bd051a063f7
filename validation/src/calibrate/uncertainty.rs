//! Attributes the errors that are left after a fit to the parts of the machine.
//!
//! Each case's error is taken as normal, with a variance that is the sum over the parts of
//! (the case's sensitivity to the part × the part's deviation)², plus a residual. The deviations
//! are found by maximum likelihood, with the multiplicative update for variance components (Zhou,
//! Hu, Zhou and Lange, "MM algorithms for variance components models", 2019).

use lanecast_model::{ErrorSource, Profile, Uncertainty, slowed};

use super::observations::Observations;

const PARTS: usize = ErrorSource::PARTS.len() + 1;
const NUDGE: f64 = 0.05;
const ITERATIONS: usize = 200;
/// A case counts as at most this many standard deviations off.
const WORST: f64 = 3.0;
/// Probes run one mechanism at a time and have been fitted, so their errors understate those of
/// programs. This allows for that, and the coverage that `validate` reports is its check.
const UNSEEN: f64 = 1.35;

/// `errors` are those of `profile`, whose own uncertainty counts as one more case for each part.
pub(super) fn estimate(
    profile: &Profile,
    observations: &Observations,
    errors: &[f64],
) -> Uncertainty {
    let mut uncertainty = profile.uncertainty.clone();
    let mut loadings = vec![[1.0; PARTS]; errors.len()];
    let mut variances = [uncertainty.deviation(ErrorSource::Residual).powi(2); PARTS];
    for (part, source) in ErrorSource::PARTS.into_iter().enumerate() {
        variances[part] = uncertainty.deviation(source).powi(2);
        let slowed = observations.total_errors(&slowed(profile, source, NUDGE.exp()));
        for ((loading, slowed), error) in loadings.iter_mut().zip(slowed).zip(errors) {
            loading[part] = ((slowed - error) / NUDGE).powi(2);
        }
    }
    let mut cases: Vec<([f64; PARTS], f64)> =
        loadings.into_iter().zip(errors.iter().map(|error| error.powi(2))).collect();
    cases.extend(
        (0..PARTS)
            .map(|part| (std::array::from_fn(|other| f64::from(other == part)), variances[part])),
    );

    for _ in 0..ITERATIONS {
        let (mut seen, mut expected) = ([0.0; PARTS], [0.0; PARTS]);
        for (loading, squared_error) in &cases {
            let variance: f64 =
                loading.iter().zip(variances).map(|(loading, part)| loading * part).sum();
            let surprise = (squared_error / variance).min(WORST.powi(2));
            for part in 0..PARTS {
                seen[part] += loading[part] / variance * surprise;
                expected[part] += loading[part] / variance;
            }
        }
        variances =
            std::array::from_fn(|part| variances[part] * (seen[part] / expected[part]).sqrt());
    }

    let deviation = |variance: f64| ((variance.sqrt() * UNSEEN) * 1e4).round() / 1e4;
    for (part, source) in ErrorSource::PARTS.into_iter().enumerate() {
        // A part that no case uses keeps the deviation that it had.
        if cases[..errors.len()].iter().any(|(loading, _)| loading[part] > 0.0) {
            uncertainty.set(source, deviation(variances[part]));
        }
    }
    // A probe repeats its system calls while their code is in the caches, and a program does not.
    uncertainty.raise_to(ErrorSource::System, profile.uncertainty.deviation(ErrorSource::System));
    uncertainty.set(ErrorSource::Residual, deviation(variances[PARTS - 1]));
    uncertainty
}
