//! Measuring and scoring share these few statistics.

use lanecast_model::Z_90;
use statrs::{
    distribution::{Binomial, DiscreteCDF},
    statistics::{Data, OrderStatistics},
};

/// The value that the share `fraction` of `values` lies below; NaN if there are none.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    Data::new(values.into_iter().collect::<Vec<_>>()).quantile(fraction)
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// The standard deviation whose 90% interval holds nine in ten of `errors`.
pub(crate) fn deviation_holding_90(errors: impl IntoIterator<Item = f64>) -> f64 {
    quantile(errors.into_iter().map(f64::abs), 0.9) / Z_90
}

/// A residual whose square is the Cauchy loss of `error`, which flattens beyond `scale`.
pub(crate) fn cauchy_residual(error: f64, scale: f64) -> f64 {
    scale * (error / scale).powi(2).ln_1p().sqrt().copysign(error)
}

pub(crate) fn four_figures(value: f64) -> f64 {
    format!("{value:.3e}").parse().expect("a formatted float parses")
}

/// A 90% confidence interval for a quantile of the population that `values` were drawn from.
///
/// It takes two order statistics by the binomial distribution, and so assumes no shape (Conover,
/// *Practical Nonparametric Statistics*, section 3.2). With few values it is their whole range.
pub(crate) fn quantile_interval(values: &[f64], fraction: f64) -> [f64; 2] {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let count = sorted.len() as u64;
    let below = Binomial::new(fraction, count).expect("the fraction is a probability");
    let rank = |tail: f64| (0..count).find(|&rank| below.cdf(rank) >= tail).unwrap_or(count);
    let at = |index: u64| sorted[index.min(count - 1) as usize];
    [at(rank(0.05).saturating_sub(1)), at(rank(0.95))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_twenty_lies_between_the_sixth_and_the_fifteenth() {
        // P(X <= 5) = 0.021 and P(X <= 6) = 0.058 for twenty tosses of a coin.
        let values: Vec<f64> = (1..=20).map(f64::from).collect();
        assert_eq!(quantile_interval(&values, 0.5), [6.0, 15.0]);
        assert_eq!(quantile_interval(&[3.0], 0.9), [3.0, 3.0]);
    }
}
