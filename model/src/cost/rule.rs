//! Gives a GPU the figures that nobody has measured on it, from the GPUs on which somebody has.
//!
//! A figure is the geometric mean of those of the measured GPUs with the same SMs, or else of all. Each is
//! first scaled to this GPU: a sustained share of the peak by the square root of the watts for each peak
//! operation, and the rate at which an SM is fed by its clock. A GPU with no such kin that falls short of
//! the rule in one precision is taken to fall as far short in the others.

use std::sync::LazyLock;

use crate::{Figure, Gpu, Precision, Profile};

/// No product sustains more of the peak than this, however much power it has.
const HIGHEST_SHARE: f64 = 0.95;
/// The precisions whose sustained shares are measured.
const SUSTAINED: [(Figure, Precision); 3] = [
    (Figure::PlainEfficiency, Precision::Fp32),
    (Figure::TensorEfficiency, Precision::Fp16),
    (Figure::Fp8Efficiency, Precision::Fp8),
];

static BUILT_IN: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let profiles = Profile::built_in_names().filter_map(|name| Profile::built_in(name).ok());
    profiles.map(|profile| profile.gpu).filter(|gpu| gpu.count == 1).collect()
});

/// A GPU, with the others that its missing figures follow from.
pub struct Ruling<'a> {
    gpu: &'a Gpu,
    measured: &'a [Gpu],
}

impl<'a> Ruling<'a> {
    /// From the built-in profiles.
    pub fn for_gpu(gpu: &'a Gpu) -> Self {
        Self::new(gpu, &BUILT_IN)
    }

    pub fn new(gpu: &'a Gpu, measured: &'a [Gpu]) -> Self {
        Self { gpu, measured }
    }

    pub(super) fn gpu(&self) -> &'a Gpu {
        self.gpu
    }

    /// The GPU's own figure if it has one, and otherwise the rule's.
    pub fn value(&self, figure: Figure) -> f64 {
        figure.given(self.gpu).unwrap_or_else(|| self.ruled(figure))
    }

    fn ruled(&self, figure: Figure) -> f64 {
        let is_sustained = SUSTAINED.iter().any(|&(sustained, _)| sustained == figure);
        let of_kin = self.mean(figure, |other| has_same_sms(other, self.gpu));
        let of_all = || {
            let standing = if is_sustained { self.standing() } else { 1.0 };
            Some(self.mean(figure, |_| true)? * standing)
        };
        let value = of_kin.or_else(of_all).unwrap_or(figure.usual());
        // A GPU with power to spare has no burst beyond what it sustains.
        let has_spare_power = |&(sustained, precision): &(Figure, Precision)| {
            Figure::shares_of(precision)[1] == figure && self.value(sustained) >= HIGHEST_SHARE
        };
        if is_sustained || SUSTAINED.iter().any(has_spare_power) {
            value.min(HIGHEST_SHARE)
        } else {
            value
        }
    }

    /// The mean of `figure` over the `chosen` GPUs that have it, scaled to this one.
    fn mean(&self, figure: Figure, chosen: impl Fn(&Gpu) -> bool) -> Option<f64> {
        let scaled = |other: &Gpu| {
            let scales = scale(figure, self.gpu).zip(scale(figure, other));
            Some(figure.given(other)? * scales.map_or(1.0, |(own, theirs)| own / theirs))
        };
        geometric_mean(self.measured.iter().filter(|other| chosen(other)).filter_map(scaled))
    }

    /// The GPU's own sustained shares as a multiple of what all GPUs would give it.
    fn standing(&self) -> f64 {
        let ratio = |&(figure, _): &(Figure, Precision)| {
            Some(figure.given(self.gpu)? / self.mean(figure, |_| true)?.min(HIGHEST_SHARE))
        };
        geometric_mean(SUSTAINED.iter().filter_map(ratio)).unwrap_or(1.0)
    }
}

impl Figure {
    /// What stands in if no GPU has it, and where a fit starts.
    pub fn usual(self) -> f64 {
        match self {
            Self::PlainEfficiency | Self::TensorEfficiency | Self::Fp8Efficiency => 0.7,
            Self::PlainBurst
            | Self::TensorBurst
            | Self::Fp8Burst
            | Self::ProductGain
            | Self::DoubleEfficiency => 0.9,
            Self::AttentionEfficiency => 0.6,
            Self::PlainTile | Self::Fp8Tile => 16.0,
            Self::ProductLatency => 2.5,
            Self::AttentionLatency => 10.0,
            Self::SmBandwidth => 60e9,
            Self::ProductError | Self::AttentionError => 0.0,
        }
    }
}

fn has_same_sms(first: &Gpu, second: &Gpu) -> bool {
    let sm = |gpu: &Gpu| (gpu.threads_per_sm, gpu.shared_memory_per_sm);
    sm(first) == sm(second)
}

/// What `figure` is in proportion to, if that is known of `gpu`.
fn scale(figure: Figure, gpu: &Gpu) -> Option<f64> {
    if figure == Figure::SmBandwidth {
        return gpu.clock_mhz.map(f64::from);
    }
    let &(_, precision) = SUSTAINED.iter().find(|&&(sustained, _)| sustained == figure)?;
    let peak = gpu.peak_per_sm(precision)?.per_second() * f64::from(gpu.sms);
    Some((f64::from(gpu.watts?) / peak).sqrt())
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) =
        values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value.ln()));
    (count > 0.0).then(|| (sum / count).exp())
}
