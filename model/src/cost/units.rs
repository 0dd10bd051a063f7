//! Finds the arithmetic that a GPU has for each precision, and its rates.

use super::Ruling;
use crate::{Figure, FlopRate, Gpu, Precision};

/// Since Volta, an SM issues for 128 threads a cycle. That is this many operations, if all multiply and add.
const ISSUED_PER_CYCLE: f64 = 256.0;

impl Gpu {
    /// Where a profile gives no rate in double precision, it is taken to be that of a GeForce card.
    pub(crate) const USUAL_DOUBLE_SHARE: f64 = 1.0 / 64.0;

    /// One SM's peak rate for products in `precision`, if it has that.
    pub fn peak_per_sm(&self, precision: Precision) -> Option<FlopRate> {
        let present = |rate: Option<FlopRate>| rate.filter(|rate| rate.per_second() > 0.0);
        let newer = self.tensor_per_sm.filter(|_| !self.tensor_half_only);
        match precision {
            Precision::Fp64 => present(self.double_tensor_per_sm).or(self.double_per_sm),
            Precision::Fp32 => self.plain_per_sm,
            Precision::Tf32 => newer.map(|rate| FlopRate::from_per_second(rate.per_second() / 2.0)),
            Precision::Fp16 => self.tensor_per_sm,
            Precision::Bf16 => newer,
            Precision::Fp8 => present(self.fp8_per_sm),
        }
    }

    /// The precision that takes over the work of one that it lacks, or else `precision` itself.
    pub fn nearest_precision(&self, precision: Precision) -> Precision {
        match precision {
            _ if self.peak_per_sm(precision).is_some() => precision,
            Precision::Fp8 => self.nearest_precision(Precision::Fp16),
            Precision::Fp64 => precision,
            Precision::Fp32 | Precision::Tf32 | Precision::Fp16 | Precision::Bf16 => {
                Precision::Fp32
            }
        }
    }

    /// The operations of a second on one SM, if every instruction that it issues multiplies and adds.
    pub(crate) fn issued_per_sm(&self) -> Option<f64> {
        let plain = self.plain_per_sm?.per_second();
        let issued = self.clock_mhz.map_or(plain, |mhz| f64::from(mhz) * 1e6 * ISSUED_PER_CYCLE);
        // Older SMs have too few lanes to take all that they could issue.
        Some(issued.min(2.0 * plain))
    }
}

/// The arithmetic of one SM in one precision, in operations a microsecond.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Unit {
    pub(super) precision: Precision,
    pub(super) peak: f64,
    pub(super) burst: f64,
    pub(super) sustained: f64,
    /// The shortest side of its tiles.
    pub(super) narrowest: f64,
}

/// The unit that does the work of each precision.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Units([Unit; Precision::ALL.len()]);

impl Units {
    pub(super) fn of(ruling: &Ruling) -> Option<Self> {
        let gpu = ruling.gpu();
        let usual_double = gpu.plain_per_sm?.per_second() * Gpu::USUAL_DOUBLE_SHARE;
        let unit = |asked: Precision| {
            let precision = gpu.nearest_precision(asked);
            let peak = gpu.peak_per_sm(precision).map_or(usual_double, FlopRate::per_second) / 1e6;
            let [sustained, burst] = Figure::shares_of(precision).map(|share| ruling.value(share));
            Unit {
                precision,
                // Some cards run above the clock that their data sheet's peak is for.
                peak: peak * burst.max(sustained).max(1.0),
                burst: peak * burst.max(sustained),
                sustained: peak * sustained,
                narrowest: Figure::tile_of(precision).map_or(0.0, |tile| ruling.value(tile)),
            }
        };
        Some(Self(Precision::ALL.map(unit)))
    }

    pub(super) fn nearest(&self, precision: Precision) -> Unit {
        self.0[precision as usize]
    }
}

impl Figure {
    /// The shortest side of a tile in `precision`, where libraries lack the small ones on some GPUs.
    pub fn tile_of(precision: Precision) -> Option<Self> {
        match precision {
            Precision::Fp32 => Some(Self::PlainTile),
            Precision::Fp8 => Some(Self::Fp8Tile),
            Precision::Fp64 | Precision::Tf32 | Precision::Fp16 | Precision::Bf16 => None,
        }
    }

    /// The shares of the peak that products in `precision` sustain, and reach in a burst.
    pub fn shares_of(precision: Precision) -> [Self; 2] {
        match precision {
            Precision::Fp64 => [Self::DoubleEfficiency; 2],
            Precision::Fp32 => [Self::PlainEfficiency, Self::PlainBurst],
            Precision::Tf32 | Precision::Fp16 | Precision::Bf16 => {
                [Self::TensorEfficiency, Self::TensorBurst]
            }
            Precision::Fp8 => [Self::Fp8Efficiency, Self::Fp8Burst],
        }
    }
}
