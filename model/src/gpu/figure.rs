//! Names the figures of a GPU that are fitted to measurements, as no data sheet has them.

use super::Gpu;
use crate::{Bandwidth, Time};

/// Each row is a figure, its field, and how that is read and written as a number.
macro_rules! figures {
    ($($figure:ident: $field:ident, $read:expr, $write:expr;)+) => {
        /// One of the figures that the cost of a kernel follows from. Its field of [`Gpu`] describes it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Figure {
            $($figure,)+
        }

        impl Figure {
            pub const ALL: &[Self] = &[$(Self::$figure,)+];

            /// Its key in a profile's `gpu` section.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$figure => stringify!($field),)+
                }
            }

            /// Its value, if `gpu` gives it. Times are in microseconds, and rates in bytes a second.
            pub fn given(self, gpu: &Gpu) -> Option<f64> {
                match self {
                    $(Self::$figure => gpu.$field.map($read),)+
                }
            }

            pub fn set(self, gpu: &mut Gpu, value: Option<f64>) {
                match self {
                    $(Self::$figure => gpu.$field = value.map($write),)+
                }
            }
        }
    };
}

figures! {
    PlainEfficiency: plain_efficiency, f64::from, f64::from;
    DoubleEfficiency: double_efficiency, f64::from, f64::from;
    TensorEfficiency: tensor_efficiency, f64::from, f64::from;
    Fp8Efficiency: fp8_efficiency, f64::from, f64::from;
    PlainBurst: plain_burst, f64::from, f64::from;
    TensorBurst: tensor_burst, f64::from, f64::from;
    Fp8Burst: fp8_burst, f64::from, f64::from;
    PlainTile: plain_tile, f64::from, |side| side.round() as u32;
    Fp8Tile: fp8_tile, f64::from, |side| side.round() as u32;
    ProductLatency: product_latency, Time::micros, Time::from_micros;
    ProductGain: product_gain, f64::from, f64::from;
    SmBandwidth: sm_bandwidth, Bandwidth::bytes_per_second, Bandwidth::from_bytes_per_second;
    AttentionEfficiency: attention_efficiency, f64::from, f64::from;
    AttentionLatency: attention_latency, Time::micros, Time::from_micros;
    ProductError: product_error, f64::from, f64::from;
    AttentionError: attention_error, f64::from, f64::from;
}

impl Gpu {
    /// The same GPU as if nothing had been measured on it.
    pub fn without_figures(mut self) -> Self {
        Figure::ALL.iter().for_each(|figure| figure.set(&mut self, None));
        self
    }

    /// Takes each figure that it lacks from `other`.
    pub fn fill_figures_from(&mut self, other: &Self) {
        for figure in Figure::ALL {
            figure.set(self, figure.given(self).or(figure.given(other)));
        }
    }
}
