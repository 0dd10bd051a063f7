//! Reads profiler traces as lanecast schedules, and writes timelines for Perfetto.
//!
//! A trace holds timestamps, which say nothing about another machine or another program. So
//! [`import()`] keeps what causes them: the calls of each thread, the host's time between them, the
//! kernels' times and the dependencies.
//!
//! ```
//! use lanecast_model::simulate;
//! use lanecast_traces::{Selection, import};
//!
//! let trace = import("tests/pytorch/offload4k-serial.json.gz".as_ref(), &Selection::default())?;
//! assert_eq!(simulate(&trace.schedule, &trace.profile)?.operations, 48);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg_attr(not(test), warn(clippy::wildcard_enum_match_arm))]

mod error;
mod import;
mod kineto;
mod nsight;
mod perfetto;
mod recording;
mod source;
mod transplant;

pub use error::Error;
pub use import::{Import, Selection, import};
pub use perfetto::write_perfetto;
pub use source::is_trace;
pub use transplant::transplant;
