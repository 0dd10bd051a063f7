//! Runs a lanecast schedule on a real GPU, call for call, and times it on the host.
//!
//! A kernel runs as a stand-in, which holds each block for its time and moves its bytes. Memory is
//! allocated and touched, graphs are instantiated and threads are pinned to cores before the clock
//! starts. Streams are reused from case to case, as new ones unsettle the cost of a launch.
//!
//! The back end needs the feature `cuda`. Without it the types are still here, and opening a
//! [`Bench`] says how to get the feature.
//!
//! ```no_run
//! use lanecast_hardware::Bench;
//! use lanecast_model::{Bytes, Schedule, Transfer};
//!
//! let schedule = Schedule::new([Transfer::h2d(1, Bytes::mib(64)).into()]);
//! for run in Bench::open()?.time(&schedule, 2, 10)? {
//!     println!("{}", run.total);
//! }
//! # Ok::<(), lanecast_hardware::Error>(())
//! ```
#![cfg_attr(not(test), warn(clippy::wildcard_enum_match_arm))]

mod bench;
mod buffers;
mod capture;
mod collectives;
#[cfg(feature = "cuda")]
#[allow(unsafe_code, reason = "the driver's interface is C")]
mod cuda;
mod device;
mod driver;
mod error;
mod handles;
mod host_copies;
mod issue;
mod machine;
mod memory;
mod pinning;
mod plan;
mod products;
#[doc(hidden)]
pub mod real;
mod rendezvous;
mod results;
mod spin;
mod stand_ins;
mod streams;
#[cfg(test)]
mod tests;
mod threads;
mod timing;
mod workload;

pub use bench::Bench;
pub use device::{Device, TimedProduct};
pub use error::Error;
pub use host_copies::{HostCopy, time_host_copies};
pub use products::Multiplier;
pub use results::{OpTime, Run};
