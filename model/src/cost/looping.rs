//! Costs a loop over its operands. Memory bounds it, unless its kind or its `operations` take longer.

use super::{Costs, overlapped};
use crate::{Kernel, KernelKind as Kind, Precision};

/// The microseconds in which the smallest loop starts and drains.
const LATENCY: f64 = 2.0;

/// The instructions for each element that a loop of this `kind` reads or writes, from PyTorch's own
/// kernels on an H200.
fn instructions_for_each(kind: Kind) -> f64 {
    match kind {
        Kind::Evaluating => 18.0,
        Kind::Reducing => 30.0,
        Kind::Indexing => 40.0,
        Kind::Unknown
        | Kind::Streaming
        | Kind::NarrowProduct
        | Kind::Product
        | Kind::Convolution
        | Kind::PointwiseConvolution => 0.0,
    }
}

impl Costs {
    pub(super) fn looping(&self, kernel: &Kernel) -> f64 {
        let bytes = kernel.operand_bytes.get() as f64;
        let instructions = kernel.class.as_ref().map_or(0.0, |class| {
            let size = class.precision.unwrap_or(Precision::Fp32).size();
            bytes / f64::from(size) * instructions_for_each(class.kind)
        });
        let is_double =
            kernel.class.as_ref().is_some_and(|class| class.precision == Some(Precision::Fp64));
        let unit = self.units.nearest(if is_double { Precision::Fp64 } else { Precision::Fp32 });
        let on_one_sm = instructions / self.instructions + kernel.operations as f64 / unit.peak;
        let sms = kernel.work.grid().map_or(self.sms, |(blocks, _)| self.sms.min(blocks as f64));
        LATENCY + overlapped(self.moving(bytes).max(bytes / (sms * self.feed)), on_one_sm / sms)
    }

    /// The microseconds in which a loop moves `bytes`, through the cache if they are few.
    pub(super) fn moving(&self, bytes: f64) -> f64 {
        let cached = self.cached(bytes);
        bytes * ((1.0 - cached) / self.streaming + cached / (self.sms * self.feed))
    }
}
