//! Holds lanecast's CUDA code: the header for C++ programs, and the kernels that its back end runs.
//!
//! *Stand-ins* do what a schedule's kernel says and nothing else. *Real* kernels compute a result,
//! which this crate reproduces on the CPU. Both are embedded as PTX, which the driver compiles on
//! loading. Their sources are in `cuda/`, and `build-ptx.sh` rebuilds `ptx/` from them.
//!
//! ```
//! assert!(lanecast_kernels::header().contains("namespace lanecast"));
//! ```

mod header;
#[doc(hidden)]
pub mod ptx;

pub use header::header;
