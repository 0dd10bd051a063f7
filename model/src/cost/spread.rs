//! Says how far the costs of a job's kernels can be trusted.
//!
//! All deviations are standard ones of the logarithm of a time.

use std::collections::BTreeMap;

use super::Costs;
use crate::{Figure, Gpu, Precision, Shape};

/// Of attention whose efficiency is given without its error: that of all the fitted GPUs together.
const USUAL_ATTENTION: f64 = 0.17;
/// Of a product whose figures follow from the rule: its error with each fitted GPU left out in turn.
const RULED_PRODUCT: f64 = 0.27;
/// The same for attention.
const RULED_ATTENTION: f64 = 0.18;
/// What a convolution adds to a product's, as libraries have many ways to do one.
const CONVOLUTION: f64 = 0.35;
/// The share of a fitted cost's variance that all shapes have in common. The rest averages out.
const COMMON_SHARE: f64 = 0.25;

/// The deviation of one kernel's cost.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Deviation {
    whole: f64,
    /// The part that is the same for all shapes.
    common: f64,
}

impl Deviation {
    fn fitted(whole: f64) -> Self {
        Self { whole, common: whole * COMMON_SHARE.sqrt() }
    }

    /// Whatever the rule adds to a `usual` fit's error, it adds to all shapes alike.
    fn ruled(whole: f64, usual: f64) -> Self {
        Self { whole, common: (whole.powi(2) - usual.powi(2) * (1.0 - COMMON_SHARE)).sqrt() }
    }
}

/// The deviations of the costs on one GPU.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Errors {
    /// By precision.
    products: [Deviation; Precision::ALL.len()],
    attention: Deviation,
}

impl Errors {
    pub(super) fn of(gpu: &Gpu) -> Self {
        let product = |precision| {
            let [efficiency, burst] = Figure::shares_of(gpu.nearest_precision(precision));
            match efficiency.given(gpu).and(burst.given(gpu)) {
                Some(_) => {
                    Deviation::fitted(gpu.product_error.unwrap_or(Costs::USUAL_PRODUCT_DEVIATION))
                }
                None => Deviation::ruled(RULED_PRODUCT, Costs::USUAL_PRODUCT_DEVIATION),
            }
        };
        let attention = match gpu.attention_efficiency {
            Some(_) => Deviation::fitted(gpu.attention_error.unwrap_or(USUAL_ATTENTION)),
            None => Deviation::ruled(RULED_ATTENTION, USUAL_ATTENTION),
        };
        Self { products: Precision::ALL.map(product), attention }
    }

    /// Without a `shape`, that of a loop.
    fn of_kernel(&self, shape: Option<&Shape>) -> Deviation {
        match shape {
            None => Deviation::fitted(Costs::LOOP_DEVIATION),
            Some(Shape::Attention(_)) => self.attention,
            Some(Shape::Product(product)) => self.products[product.precision as usize],
            Some(Shape::Convolution(convolution)) => {
                let (product, added) =
                    (self.products[convolution.precision as usize], Deviation::fitted(CONVOLUTION));
                Deviation {
                    whole: product.whole.hypot(added.whole),
                    common: product.common.hypot(added.common),
                }
            }
        }
    }
}

impl Costs {
    /// The deviation of the cost of a product, on all the fitted GPUs together.
    pub const USUAL_PRODUCT_DEVIATION: f64 = 0.19;
    /// The deviation of the cost of a loop.
    pub const LOOP_DEVIATION: f64 = 0.15;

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
