//! Fits the figures that collectives' costs follow from: to published times, and to a user's own.

mod fit;
mod nccl_tests;
mod published;

use lanecast_model::{Exchange, Fabric};

pub use self::{
    nccl_tests::{CollectiveFit, NcclTests},
    published::{Server, Sizes},
};

/// The measured time of a collective that ran again and again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CollectiveTime {
    pub exchange: Exchange,
    pub micros: f64,
}

impl CollectiveTime {
    /// The logarithm of its cost over its time.
    fn error(&self, fabric: &Fabric) -> f64 {
        (fabric.time(self.exchange).micros() / self.micros).ln()
    }
}

/// The median of some errors, in percent.
fn median_percent(errors: impl IntoIterator<Item = f64>) -> f64 {
    crate::statistics::median(errors.into_iter().map(|error| 100.0 * error.exp_m1().abs()))
}
