//! Fits a GPU's figures to the times of its kernels, by robust least squares on their logarithms.

use std::collections::BTreeSet;

use lanecast_catalogue::is_geforce;
use lanecast_model::{Costs, Figure, Gpu, Precision, Ruling};
use nalgebra::DVector;
use rayon::prelude::*;

use super::KernelTime;
use crate::{
    least_squares::minimise,
    statistics::{cauchy_residual, deviation_holding_90, four_figures},
};

/// The error beyond which a time loses its pull.
const LOSS_SCALE: f64 = 0.15;
/// Starting values pull like one time that is this far off for each factor of e.
const PRIOR_WEIGHT: f64 = 0.1;
/// How hard a share is held below the peak, and a sustained one below that of a burst.
const BOUND_WEIGHT: f64 = 30.0;
/// Where the microseconds of a call start, for times that include one.
const USUAL_CALL: f64 = 30.0;
const TILES: [f64; 4] = [16.0, 32.0, 64.0, 128.0];
const HALF: [Precision; 2] = [Precision::Fp16, Precision::Bf16];

/// Sets the figures of `gpu` that `times` tell, and leaves the others as they are. In the precisions that
/// are known to be `steady`, a burst is no quicker than what is sustained.
pub fn fit_figures(gpu: &mut Gpu, times: &[KernelTime], steady: &[Precision]) {
    let (attention, products): (Vec<_>, Vec<_>) =
        times.iter().partition(|time| time.is_attention());
    if Costs::on(gpu).is_none() {
        return;
    }
    if !products.is_empty() {
        fit_products(gpu, &products, steady);
        gpu.product_error = Some(deviation(gpu, &products));
    }
    if !attention.is_empty() {
        let figures = vec![Figure::AttentionEfficiency, Figure::AttentionLatency];
        *gpu = Problem::new(gpu, figures, &attention, &[]).solve().0;
        gpu.attention_error = Some(deviation(gpu, &attention));
    }
}

fn fit_products(gpu: &mut Gpu, times: &[KernelTime], steady: &[Precision]) {
    let mut figures: Vec<Figure> =
        times.iter().flat_map(|time| Figure::shares_of(time.shape.precision())).collect();
    // Only tensor cores are quick enough to show the rest.
    if times.iter().any(|time| HALF.contains(&time.shape.precision())) {
        figures.extend([Figure::ProductLatency, Figure::ProductGain, Figure::SmBandwidth]);
    }
    figures.sort_unstable();
    figures.dedup();

    let tiles = times.iter().filter_map(|time| Figure::tile_of(time.shape.precision()));
    let mut best = Problem::new(gpu, figures.clone(), times, steady).solve();
    for tile in tiles.collect::<BTreeSet<_>>() {
        let with_side = |side| {
            let mut gpu = best.0.clone();
            tile.set(&mut gpu, Some(side));
            Problem::new(&gpu, figures.clone(), times, steady).solve()
        };
        let fits = TILES.into_iter().map(with_side);
        best = fits.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are tiles");
    }
    *gpu = best.0;
}

/// The standard deviation whose interval holds nine in ten of `times`.
pub(super) fn deviation(gpu: &Gpu, times: &[KernelTime]) -> f64 {
    let costs = Costs::by(Ruling::new(gpu, &[])).expect("it has rates");
    let errors = times.iter().map(|time| (costs.time_alone(&time.shape) / time.micros).ln());
    four_figures(deviation_holding_90(errors))
}

struct Problem<'a> {
    gpu: &'a Gpu,
    figures: Vec<Figure>,
    times: &'a [KernelTime],
    steady: &'a [Precision],
    /// The logarithms of the figures, and last of the time of a call.
    prior: DVector<f64>,
}

impl<'a> Problem<'a> {
    fn new(
        gpu: &'a Gpu,
        figures: Vec<Figure>,
        times: &'a [KernelTime],
        steady: &'a [Precision],
    ) -> Self {
        let start = figures.iter().map(|figure| figure.usual()).chain([USUAL_CALL]);
        let prior = DVector::from_iterator(figures.len() + 1, start.map(f64::ln));
        Self { gpu, figures, times, steady, prior }
    }

    /// With the loss that is left.
    fn solve(self) -> (Gpu, f64) {
        let (logs, loss) = minimise(self.prior.clone(), |logs| self.residuals_at(logs));
        let mut gpu = self.gpu.clone();
        for (figure, log) in self.figures.iter().zip(&logs) {
            figure.set(&mut gpu, Some(four_figures(log.exp())));
        }
        // A bound that is pressed gives a little. Bursts come last, and bound what is sustained.
        for &figure in self.figures.iter().rev() {
            let bounded =
                figure.given(&gpu).zip(most(figure, &gpu)).map(|(own, most)| own.min(most));
            if bounded.is_some() {
                figure.set(&mut gpu, bounded);
            }
        }
        self.level(&mut gpu);
        (gpu, loss)
    }

    fn level(&self, gpu: &mut Gpu) {
        for [sustained, burst] in self.steady.iter().copied().map(Figure::shares_of) {
            sustained.set(gpu, burst.given(gpu));
        }
    }

    fn residuals_at(&self, logs: &DVector<f64>) -> DVector<f64> {
        let mut gpu = self.gpu.clone();
        for (figure, log) in self.figures.iter().zip(logs) {
            figure.set(&mut gpu, Some(log.exp()));
        }
        self.level(&mut gpu);
        let call = logs[self.figures.len()].exp();
        // Other GPUs' figures stay out of it, so that a fit does not depend on the one before.
        let costs = Costs::by(Ruling::new(&gpu, &[])).expect("it has rates");
        let residual = |time: &KernelTime| {
            let predicted =
                costs.time_alone(&time.shape) + if time.includes_host { call } else { 0.0 };
            cauchy_residual((predicted / time.micros).ln(), LOSS_SCALE)
        };
        let mut residuals: Vec<f64> = self.times.par_iter().map(residual).collect();
        residuals.extend(((logs - &self.prior) * PRIOR_WEIGHT).iter());
        residuals.extend(self.figures.iter().map(|&figure| BOUND_WEIGHT * overshoot(figure, &gpu)));
        residuals.into()
    }
}

/// The highest value that `figure` can have on `gpu`.
fn most(figure: Figure, gpu: &Gpu) -> Option<f64> {
    let shares = [Precision::Fp32, Precision::Fp16, Precision::Fp8].map(Figure::shares_of);
    match shares.iter().find(|shares| shares.contains(&figure)) {
        Some(&[sustained, burst]) if figure == sustained => burst.given(gpu),
        // A GeForce card runs above the clock that its peak is for.
        Some(_) if is_geforce(gpu) => None,
        Some(_) => Some(1.0),
        None => matches!(figure, Figure::ProductGain | Figure::DoubleEfficiency).then_some(1.0),
    }
}

fn overshoot(figure: Figure, gpu: &Gpu) -> f64 {
    let pair = figure.given(gpu).zip(most(figure, gpu));
    pair.map_or(0.0, |(value, most)| (value / most).ln().max(0.0))
}
