//! The planner asks these things of whoever owns the job and the GPU.

use lanecast_model::{Bytes, Error, Time};

use crate::tune::Order;

/// A function that is applied to the rows of an input, a chunk of them at a time.
pub trait Job {
    type Error: From<Error>;

    /// The time since any fixed moment.
    fn now(&self) -> Result<Time, Self::Error>;
    /// Times the function on the first `rows`. Gives nothing if the GPU's memory runs out.
    fn sample(&mut self, rows: u64) -> Result<Option<Measurement>, Self::Error>;
    /// Runs the whole job, and says whether the GPU's memory was enough.
    fn run(&mut self, cut: Cut) -> Result<bool, Self::Error>;
}

/// What one chunk takes.
#[derive(Debug, Clone, Copy)]
pub struct Measurement {
    pub kernels: Time,
    /// The host's time to issue them.
    pub host: Time,
    /// What it took to warm up at this size.
    pub setup: Time,
    /// The most memory on the GPU, with the chunk's input.
    pub peak: Bytes,
    pub output_row: Bytes,
}

/// A plan in rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cut {
    pub rows: u64,
    pub buffers: u32,
    pub order: Order,
}
