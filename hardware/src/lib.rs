//! Runs a lanecast schedule on a real GPU, call for call, and times it on the host.
//!
//! The back end needs the feature `cuda`. Without it the types are still here, and opening a
//! [`Bench`] says how to get the feature.
//!
//! ```
//! use lanecast_hardware::Bench;
//! use lanecast_model::{Bytes, Schedule, Transfer};
//!
//! let schedule = Schedule::new([Transfer::h2d(1, Bytes::mib(64)).into()]);
//! match Bench::open().and_then(|mut bench| bench.time(&schedule, 2, 10)) {
//!     Ok(runs) => assert_eq!(runs.len(), 10),
//!     Err(error) => assert!(error.to_string().contains("GPU")),
//! }
//! ```

#[cfg(not(feature = "cuda"))]
mod absent;
#[cfg(feature = "cuda")]
#[allow(unsafe_code, reason = "the driver's interface is C")]
mod cuda;
mod device;
mod error;
mod results;

#[cfg(not(feature = "cuda"))]
use absent::Machine;
#[cfg(feature = "cuda")]
use cuda::Machine;
pub use device::Device;
pub use error::Error;
use lanecast_model::{Bytes, Schedule, program::Program};
pub use results::{OpTime, RealKernel, Run};

/// This machine's GPUs, opened for measuring.
pub struct Bench {
    machine: Machine,
    device: Device,
}

impl Bench {
    /// Opens the GPUs that `CUDA_VISIBLE_DEVICES` allows.
    pub fn open() -> Result<Self, Error> {
        let (machine, device) = Machine::open()?;
        Ok(Self { machine, device })
    }

    /// The properties of the first GPU.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The memory that is free on the first GPU.
    pub fn free_memory(&self) -> Result<Bytes, Error> {
        self.machine.free_memory()
    }

    /// Runs `schedule` at least `warm_up` times and for at least 2 ms, and then times it `runs` times.
    pub fn time(
        &mut self,
        schedule: &Schedule,
        warm_up: u32,
        runs: u32,
    ) -> Result<Vec<Run>, Error> {
        self.machine.time(&Program::compile(schedule)?, warm_up, runs)
    }

    /// Runs `schedule` with an event on each side of every operation outside a graph.
    ///
    /// The events slow the host down, so totals come from [`Bench::time`].
    pub fn trace(&mut self, schedule: &Schedule) -> Result<Vec<OpTime>, Error> {
        self.machine.trace(&Program::compile(schedule)?)
    }

    /// Times a real kernel over `bytes` of data: alone, and as a pipeline on `streams` streams for
    /// each count in `chunks`. Every output is checked against the CPU.
    ///
    /// Gives the device time of the kernel alone, and the runs of each pipeline.
    #[doc(hidden)]
    pub fn time_real(
        &mut self,
        kernel: RealKernel,
        bytes: Bytes,
        streams: u32,
        chunks: &[u32],
        runs: u32,
    ) -> Result<(lanecast_model::Time, Vec<Vec<Run>>), Error> {
        self.machine.time_real(kernel, bytes, streams.max(1), chunks, runs)
    }
}
