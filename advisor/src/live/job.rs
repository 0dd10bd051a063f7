//! The planner asks these things of whoever owns the job and the GPU.

use std::ops::Range;

use lanecast_model::{Bytes, Error, Time};

use crate::tune::Order;

/// A function that is applied to the rows of an input, a chunk of them at a time.
pub trait Job {
    type Error: From<Error>;

    /// The time since any fixed moment.
    fn now(&self) -> Result<Time, Self::Error>;
    /// Times the function on these `rows`. Gives nothing if the GPU's memory runs out.
    fn sample(&mut self, rows: Range<u64>) -> Result<Option<Measurement>, Self::Error>;
    /// The same more briefly, for the size that was sampled last: its kernels' time and its output.
    fn glance(&mut self, rows: Range<u64>) -> Result<Option<(Time, Bytes)>, Self::Error>;
    /// Runs the whole job, and says whether the GPU's memory was enough.
    fn run(&mut self, cut: Cut) -> Result<bool, Self::Error>;
}

/// What one chunk takes.
#[derive(Debug, Clone, Copy)]
pub struct Measurement {
    pub kernels: Time,
    /// The host's time to issue them.
    pub host: Time,
    /// Whether the function waits for its stream. Its kernels' time then includes the host's.
    pub waits: bool,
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
