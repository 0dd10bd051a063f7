//! Says how far the costs of a job's kernels can be trusted, as deviations of the logarithm of a time.

use std::collections::BTreeMap;

use super::{Costs, errors};
use crate::Shape;

impl Costs {
    /// The deviation of the cost of a product, on all the fitted GPUs together.
    pub const USUAL_PRODUCT_DEVIATION: f64 = errors::USUAL_PRODUCT;
    /// The deviation of the cost of a loop.
    pub const LOOP_DEVIATION: f64 = errors::LOOP;

    /// The deviation of the cost of one kernel.
    pub fn deviation(&self, shape: &Shape) -> f64 {
        self.errors.of_kernel(Some(shape)).whole
    }
}

/// Adds up the errors of many kernels. Those of one shape err together.
#[derive(Default)]
pub(crate) struct Spread {
    time: f64,
    /// In microseconds, as are the next.
    common: f64,
    by_shape: BTreeMap<Option<Shape>, f64>,
}

impl Spread {
    /// Adds the `time` of kernels of one `shape`, which rests on their cost on each of `gpus`.
    pub(crate) fn add(&mut self, shape: Option<&Shape>, time: f64, gpus: &[&Costs]) {
        let deviations = || gpus.iter().map(|costs| costs.errors.of_kernel(shape));
        let whole: f64 = deviations().map(|deviation| deviation.whole.powi(2)).sum();
        let common: f64 = deviations().map(|deviation| deviation.common.powi(2)).sum();
        self.time += time;
        self.common += time * common.sqrt();
        *self.by_shape.entry(shape.copied()).or_default() += time * (whole - common).sqrt();
    }

    /// Adds the `time` of kernels whose error is counted elsewhere.
    pub(crate) fn add_exact(&mut self, time: f64) {
        self.time += time;
    }

    pub(crate) fn time(&self) -> f64 {
        self.time
    }

    /// Of the time of all the kernels.
    pub(crate) fn deviation(&self) -> f64 {
        let error = self.by_shape.values().fold(self.common, |sum, &own| sum.hypot(own));
        if self.time > 0.0 { error / self.time } else { 0.0 }
    }
}
