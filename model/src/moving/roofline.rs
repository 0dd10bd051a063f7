//! Predicts a kernel's time on another GPU, from how it divides between memory and the SMs.
//!
//! The two overlap, so a kernel takes about as long as the slower of them, and somewhat longer where
//! they are close. Each part scales with its own rate, so what bounds a kernel can change with the GPU.

use super::{
    character::{Arithmetic, Character},
    grid::Unevenness,
    rates::{BEST_EFFICIENCY, Rates},
};
use crate::{Estimate, Gpu, Kernel, KernelKind as Kind, Precision};

/// The two times combine as a norm of this power: equal ones take 19% longer than either.
const OVERLAP: i32 = 4;
/// Even a kernel that is bound by one part spends some time in the other.
const LARGEST_SHARE: f64 = 0.995;
/// The microseconds in which a kernel starts up and drains, and only waits on latencies.
const LATENCY_US: f64 = 2.0;
/// A kernel that is over this soon cannot have moved more than a large L2 holds.
const CACHED_US: f64 = 16.0;
/// Elementwise work on doubles does up to about this many operations on them for each byte.
const DOUBLE_INTENSITY: f64 = 2.0;
/// A kernel's traffic as a multiple of its operands, which caches may hold, or it may read again.
const OPERAND_TRAFFIC: Estimate = Estimate { low: 0.7, likely: 1.0, high: 1.4 };
/// The same for traffic that is given, as access patterns differ in the rate that they reach.
const GIVEN_TRAFFIC: Estimate = Estimate { low: 0.95, likely: 1.0, high: 1.15 };

/// The microseconds of `kernel` on the second of `gpus`, given those that it `took` on the first.
pub(super) fn time(kernel: &Kernel, took: f64, gpus: [&Gpu; 2], rates: &[Rates; 2]) -> Estimate {
    let latency = took.min(LATENCY_US);
    let character @ Character { kind, .. } = Character::of(kernel);
    let grid = Unevenness::of(kernel, kind.multiplies() || kind == Kind::NarrowProduct, gpus);
    // Libraries size grids to the GPU. Anyone else's may have that size by chance.
    let (uneven, otherwise) = match grid.resized {
        Some(resized) if kind != Kind::Unknown => (resized, grid.fixed),
        resized => (grid.fixed, resized.unwrap_or(grid.fixed)),
    };
    let case =
        Case { rates, arithmetic: arithmetic_of(kernel, took, character, &rates[0]), uneven };
    let shares = case.memory_shares(kernel, took, character);

    let mut factors = Estimate::exactly(case.factor(shares.likely))
        .or(case.factor(shares.low))
        .or(case.factor(shares.high));
    let rivals = rival_arithmetic(kind, &case)
        .iter()
        .map(|&arithmetic| Case { arithmetic, ..case })
        .chain([Case { uneven: otherwise, ..case }]);
    for rival in rivals {
        factors = factors.or(rival.factor(shares.low)).or(rival.factor(shares.likely));
    }
    if took < CACHED_US {
        factors = factors.or(case.factor(0.0));
    }
    if character.has_doubles && !kind.multiplies() {
        let doubles = Case { arithmetic: Arithmetic::Double, ..case };
        factors = factors.or(doubles.factor(doubles.share_at(DOUBLE_INTENSITY)));
    }
    factors.map(|factor| latency + (took - latency) * factor)
}

/// An unknown kernel that outdoes plain arithmetic must be using tensor cores.
fn arithmetic_of(kernel: &Kernel, took: f64, character: Character, rates: &Rates) -> Arithmetic {
    if character.kind != Kind::Unknown || kernel.operations == 0 {
        character.arithmetic
    } else if kernel.operations as f64 / (took * 1e-6) > rates.plain {
        Arithmetic::Products(Precision::Fp16)
    } else {
        Arithmetic::Plain
    }
}

/// What else may limit the kernel's SMs.
fn rival_arithmetic(kind: Kind, case: &Case) -> &'static [Arithmetic] {
    use Arithmetic::{Instructions, Plain, Products};
    use Precision::{Fp16, Fp32, Tf32};
    match (kind, case.arithmetic) {
        (Kind::Unknown, Instructions) => &[Plain, Products(Fp16)],
        (Kind::NarrowProduct, _) => &[Products(Fp16)],
        (_, Instructions) => &[Plain],
        // Frameworks turn to TF32 for convolutions where there is any.
        (Kind::Convolution | Kind::PointwiseConvolution, Products(Fp32))
            if !case.rates[0].has_tf32 =>
        {
            &[Products(Tf32)]
        }
        _ => &[],
    }
}

/// One account of what a kernel's SMs do.
#[derive(Clone, Copy)]
struct Case<'r> {
    rates: &'r [Rates; 2],
    arithmetic: Arithmetic,
    /// Before and after.
    uneven: [f64; 2],
}

impl Case<'_> {
    /// The seconds that the SMs take for each operation.
    fn pace(&self, side: usize) -> f64 {
        self.uneven[side] / self.rates[side].of(self.arithmetic)
    }

    /// The factor on the time of a kernel in whose norm memory had this `share`.
    fn factor(&self, share: f64) -> f64 {
        let memory = self.rates[0].bytes / self.rates[1].bytes;
        let sms = self.pace(1) / self.pace(0);
        let norm = share * memory.powi(OVERLAP) + (1.0 - share) * sms.powi(OVERLAP);
        norm.powf(1.0 / f64::from(OVERLAP))
    }

    fn share_at(&self, intensity: f64) -> f64 {
        1.0 / (1.0 + (intensity * self.pace(0) * self.rates[0].bytes).powi(OVERLAP))
    }

    /// Memory's share of the norm: by the kernel's bytes, or else its operations, or else its kind.
    fn memory_shares(&self, kernel: &Kernel, took: f64, character: Character) -> Estimate {
        let intensity = character.intensity();
        let by_kind = Estimate { low: intensity.high, high: intensity.low, ..intensity }
            .map(|intensity| self.share_at(intensity));
        let share = |seconds: f64| (seconds / (took * 1e-6)).min(LARGEST_SHARE).powi(OVERLAP);
        let [given, operands] = [kernel.device_bytes, kernel.operand_bytes]
            .map(|bytes| bytes.get() as f64 / self.rates[0].bytes);
        // Operands that moved faster than memory can must have been in a cache.
        let is_cached = operands * OPERAND_TRAFFIC.low > took * 1e-6;
        let operands = if is_cached { 0.0 } else { operands };

        if given > 0.0 {
            GIVEN_TRAFFIC.map(|traffic| share(given * traffic))
        } else if operands > 0.0 && character.kind != Kind::Unknown {
            OPERAND_TRAFFIC.map(|traffic| share(operands * traffic))
        } else if kernel.operations > 0 {
            let rest = 1.0 - share(kernel.operations as f64 * self.pace(0) / BEST_EFFICIENCY);
            Estimate::exactly(rest).or(by_kind.low.min(rest))
        } else {
            by_kind.map(|guess| guess.max(share(operands)))
        }
    }
}
