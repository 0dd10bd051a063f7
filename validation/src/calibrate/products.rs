//! Fits the figures of a GPU's products to the times that were taken on it.

use lanecast_hardware::TimedProduct;
use lanecast_model::{Costs, Gpu, Shape};

use crate::costs::{KernelTime, fit_figures};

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
    fit_figures(gpu, &Vec::from_iter(products.iter().map(time)));
    // A few regular shapes are met more closely than a program's will be.
    gpu.product_error = gpu.product_error.map(|own| own.max(on_many_shapes));
}
