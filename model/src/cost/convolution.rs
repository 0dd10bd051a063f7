//! Costs a convolution as the product that libraries turn it into, without ever storing its matrices.

use super::{Cost, Costs, overlapped, product::Tiling};
use crate::{Convolution, Gradient, Precision, Product};

/// Tensor cores take a pixel's channels this many at a time, which makes an image's three dear.
const CHANNELS_AT_ONCE: u64 = 16;
/// Gathering a window's pixels makes a tile take this many times as long.
const GATHERING: f64 = 1.3;
/// With one channel to a group there is no product, and each weight takes this many instructions.
const DEPTHWISE_INSTRUCTIONS: f64 = 8.0;

impl Costs {
    pub(super) fn convolution(&self, convolution: &Convolution) -> Cost {
        let bytes = convolution.bytes();
        let missed = bytes * (1.0 - self.cached(bytes));
        if convolution.channels == convolution.groups && convolution.groups > 1 {
            let instructions = convolution.operations() / 2.0 * DEPTHWISE_INSTRUCTIONS;
            let time =
                overlapped(instructions / (self.sms * self.instructions), missed / self.memory);
            return Cost::steady(time).after(self.product_latency);
        }
        let unit = self.units.nearest(convolution.precision);
        let tiling = self.best_tiling(&as_product(convolution, unit.precision), unit);
        let slowed = if convolution.window > 1 { GATHERING } else { 1.0 };
        self.tiled(Tiling { time: tiling.time * slowed, ..tiling }, missed, unit)
    }
}

fn as_product(convolution: &Convolution, computed_in: Precision) -> Product {
    let &Convolution { batch, window, groups, precision, .. } = convolution;
    let at_once =
        if matches!(computed_in, Precision::Fp32 | Precision::Fp64) { 1 } else { CHANNELS_AT_ONCE };
    let channels = (convolution.channels / groups).next_multiple_of(at_once);
    let (filters, patch) = (convolution.filters / groups, channels.saturating_mul(window));
    let pixels = batch.saturating_mul(convolution.output_pixels);
    let [m, n, k] = match convolution.gradient {
        None => [pixels, filters, patch],
        Some(Gradient::Input) => [pixels, channels, filters.saturating_mul(window)],
        Some(Gradient::Weights) => [filters, patch, pixels],
    };
    Product { m, n, k, batch: groups, precision }
}
