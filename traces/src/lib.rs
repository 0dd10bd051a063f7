//! Reads profiler traces as lanecast schedules, and writes timelines for Perfetto.
//!
//! A trace holds timestamps, which say nothing about another machine or another program. So
//! [`import_with`] keeps what causes them: the calls of each thread, the host's time between them, the
//! kernels' times and the dependencies. It replays that against the trace, and then takes the
//! profiler's own time out.
//!
//! ```
//! use lanecast_model::simulate;
//! use lanecast_traces::{Overhead, Selection, import_with};
//!
//! let path = "tests/pytorch/offload4k-serial.json.gz".as_ref();
//! let trace = import_with(path, &Selection::default(), Overhead::Estimated)?;
//! assert!(trace.replay.is_close());
//! assert_eq!(simulate(&trace.schedule, &trace.profile)?.operations, 48);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg_attr(not(test), warn(clippy::wildcard_enum_match_arm))]

mod chrome;
mod classify;
mod error;
mod import;
mod job;
mod names;
mod nsight;
mod perfetto;
mod recording;
mod short_name;
mod source;

pub use classify::{classify, classify_kernels, kernel_class};
pub use error::Error;
pub use import::{
    Doubt, Import, Overhead, Replay, Selection, import_json, import_watched, import_with,
};
pub use perfetto::write_perfetto;
pub use source::{Watch, is_trace, traces_in};
