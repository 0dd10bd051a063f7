//! Lists what a whole GPU does in a second, for kernels of which no shape is known.

use super::character::Arithmetic;
use crate::{Costs, Figure, FlopRate, Gpu, Precision, Ruling};

/// The share of the peak rate that the best products reach on an H100.
pub(super) const BEST_EFFICIENCY: f64 = 0.75;
/// The rate of an H100's SM stands in where neither GPU has any.
const USUAL_PLAIN: f64 = 507e9;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Rates {
    sms: f64,
    threads_per_sm: u32,
    pub(super) bytes: f64,
    instructions: f64,
    pub(super) plain: f64,
    double: f64,
    tensor: f64,
    /// By precision, as the peak of a GPU that sustains the usual share of it.
    products: [f64; Precision::ALL.len()],
    pub(super) has_tf32: bool,
}

impl Rates {
    /// A GPU without rates is taken to have the other's SMs.
    pub(super) fn of_both(from: &Gpu, to: &Gpu) -> [Self; 2] {
        [(from, to), (to, from)].map(|(own, other)| {
            let sm = if own.plain_per_sm.is_some() { own } else { other };
            let sms = f64::from(own.sms);
            let plain = sm.plain_per_sm.map_or(USUAL_PLAIN, FlopRate::per_second);
            let double =
                sm.double_per_sm.map_or(plain * Gpu::USUAL_DOUBLE_SHARE, FlopRate::per_second);
            let product = |asked| {
                let precision = sm.nearest_precision(asked);
                let usual = if precision == Precision::Fp64 { double } else { plain };
                let peak = sm.peak_per_sm(precision).map_or(usual, FlopRate::per_second);
                let [sustained, _] = Figure::shares_of(precision);
                sms * peak * Ruling::for_gpu(sm).value(sustained) / BEST_EFFICIENCY
            };
            Self {
                sms,
                threads_per_sm: own.threads_per_sm,
                bytes: own.streaming_bandwidth().bytes_per_second(),
                instructions: sms * sm.issued_per_sm().unwrap_or(plain),
                plain: sms * plain,
                double: sms * double,
                tensor: sms * sm.tensor_per_sm.map_or(plain, FlopRate::per_second),
                products: Precision::ALL.map(product),
                has_tf32: sm.peak_per_sm(Precision::Tf32).is_some(),
            }
        })
    }

    /// The same in a job that leaves the GPU as `costs` have it.
    pub(super) fn in_job(mut self, costs: &Costs) -> Self {
        for (rate, precision) in self.products.iter_mut().zip(Precision::ALL) {
            *rate *= costs.headroom(precision);
        }
        self
    }

    pub(super) fn has_sms_like(&self, other: &Self) -> bool {
        let per_sm =
            |rates: &Self| [rates.plain, rates.tensor].map(|all| (all / rates.sms).round());
        per_sm(self) == per_sm(other)
    }

    pub(super) fn of(&self, arithmetic: Arithmetic) -> f64 {
        match arithmetic {
            Arithmetic::Instructions => self.instructions,
            Arithmetic::Plain => self.plain,
            Arithmetic::Double => self.double,
            Arithmetic::Products(precision) => self.products[precision as usize],
        }
    }
}
