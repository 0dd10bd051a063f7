//! The class of a kernel tells which part of an SM limits it, and how near it is to being bound by
//! memory instead.

use crate::{Estimate, Kernel, KernelClass, KernelKind as Kind, Precision};

/// The part of an SM that limits a kernel when memory does not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Arithmetic {
    /// Issuing instructions, and integer arithmetic.
    Instructions,
    /// Single precision in any kernel.
    Plain,
    /// Double precision in any kernel.
    Double,
    /// What products in this precision use.
    Products(Precision),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Character {
    pub(super) kind: Kind,
    pub(super) arithmetic: Arithmetic,
    pub(super) has_doubles: bool,
}

impl Character {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let unknown = KernelClass::default();
        let KernelClass { kind, precision, .. } = *kernel.class.as_deref().unwrap_or(&unknown);
        let arithmetic = if kind.multiplies() {
            Arithmetic::Products(precision.unwrap_or(Precision::Fp16))
        } else {
            Arithmetic::Instructions
        };
        Self { kind, arithmetic, has_doubles: precision == Some(Precision::Fp64) }
    }

    /// The operations that its arithmetic could do at its peak rate in the time that it spends on
    /// each byte. Memory bounds an H100 below 22 without tensor cores, and below 325 with them.
    pub(super) fn intensity(self) -> Estimate {
        let on_tensor_cores =
            !matches!(self.arithmetic, Arithmetic::Products(Precision::Fp32 | Precision::Fp64));
        let [low, likely, high] = match self.kind {
            Kind::Streaming => [2.0, 6.0, 16.0],
            Kind::Evaluating | Kind::Reducing | Kind::NarrowProduct => [5.0, 15.0, 45.0],
            Kind::Indexing => [14.0, 32.0, 150.0],
            Kind::Product if on_tensor_cores => [200.0, 700.0, 10_000.0],
            Kind::Convolution if on_tensor_cores => [150.0, 500.0, 10_000.0],
            Kind::PointwiseConvolution if on_tensor_cores => [60.0, 280.0, 10_000.0],
            Kind::Product | Kind::Convolution | Kind::PointwiseConvolution => [20.0, 80.0, 1000.0],
            Kind::Unknown => [0.0, 20.0, 1000.0],
        };
        Estimate { low, likely, high }
    }
}
