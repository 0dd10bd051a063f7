//! Fits the figures of a GPU's products to the times that were taken on it.

use std::collections::BTreeMap;

use lanecast_hardware::TimedProduct;
use lanecast_model::{Costs, Gpu, Precision, Shape};

use crate::costs::{KernelTime, fit_figures};

/// A product that is slowed by less than this in a loop has not met the power limit.
const NOTABLE_SLOWDOWN: f64 = 1.02;

pub(super) fn fit(products: &[TimedProduct], gpu: &mut Gpu) {
    if products.is_empty() {
        return;
    }
    let time = |timed: &TimedProduct| KernelTime {
        shape: Shape::Product(timed.product),
        micros: timed.time_us,
        includes_host: false,
    };
    let on_many_shapes = gpu.product_error.unwrap_or(Costs::USUAL_PRODUCT_DEVIATION);
    fit_figures(gpu, &Vec::from_iter(products.iter().map(time)), &steady_precisions(products));
    // A few regular shapes are met more closely than a program's will be.
    gpu.product_error = gpu.product_error.map(|own| own.max(on_many_shapes));
}

/// The last product in each precision is its longest, and follows a long rest. Without this, the fit
/// could blame the power limit for the tiles of large products.
fn steady_precisions(products: &[TimedProduct]) -> Vec<Precision> {
    let last = BTreeMap::from_iter(products.iter().map(|timed| (timed.product.precision, timed)));
    let steady =
        last.into_iter().filter(|(_, timed)| timed.time_us < NOTABLE_SLOWDOWN * timed.rested_us);
    steady.map(|(precision, _)| precision).collect()
}
