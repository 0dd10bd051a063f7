//! Fits the figures that kernels' costs follow from, and scores those costs.

mod fit;
mod published;
mod score;

pub use fit::fit_figures;
pub use published::Published;
pub use score::{Row, Score};

use lanecast_model::Shape;

/// The measured time of a kernel that ran again and again.
#[derive(Debug, Clone, Copy)]
pub struct KernelTime {
    pub shape: Shape,
    pub micros: f64,
    /// Whether the time also holds that of the call.
    pub includes_host: bool,
}

impl KernelTime {
    fn is_attention(&self) -> bool {
        matches!(self.shape, Shape::Attention(_))
    }
}
