//! Says how far the cost of one kernel can be trusted.
//!
//! All deviations are standard ones of the logarithm of a time.

use crate::{Figure, Gpu, Precision, Shape};

/// Of a loop.
pub(super) const LOOP: f64 = 0.15;
/// Of a product whose efficiency is given without its error: that of all the fitted GPUs together.
pub(super) const USUAL_PRODUCT: f64 = 0.19;
/// The same for attention.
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
pub(super) struct Deviation {
    pub(super) whole: f64,
    /// The part that is the same for all shapes.
    pub(super) common: f64,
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
                Some(_) => Deviation::fitted(gpu.product_error.unwrap_or(USUAL_PRODUCT)),
                None => Deviation::ruled(RULED_PRODUCT, USUAL_PRODUCT),
            }
        };
        let attention = match gpu.attention_efficiency {
            Some(_) => Deviation::fitted(gpu.attention_error.unwrap_or(USUAL_ATTENTION)),
            None => Deviation::ruled(RULED_ATTENTION, USUAL_ATTENTION),
        };
        Self { products: Precision::ALL.map(product), attention }
    }

    /// Without a `shape`, that of a loop.
    pub(super) fn of_kernel(&self, shape: Option<&Shape>) -> Deviation {
        match shape {
            None => Deviation::fitted(LOOP),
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
