//! Predicts how long CUDA copies, kernels and streams will take.
//!
//! Three things are kept apart. A [`Schedule`] is a program: the calls that host threads make. A
//! [`Profile`] is a machine: physical parameters with units. [`simulate`] runs one on the other,
//! event by event, and [`simulate_timeline`] also records what each operation waited for.
//!
//! This crate does no I/O and needs no CUDA.
//!
//! ```
//! use lanecast_model::{Bytes, Kernel, Op, Profile, Schedule, Time, Transfer, simulate};
//!
//! let chunk = |stream| -> [Op; 3] {
//!     [
//!         Transfer::h2d(stream, Bytes::mib(64)).into(),
//!         Kernel::timed(stream, Time::from_micros(1200.0)).into(),
//!         Transfer::d2h(stream, Bytes::mib(64)).into(),
//!     ]
//! };
//! let h100 = Profile::built_in("h100")?;
//! let serial = simulate(&Schedule::new([chunk(1), chunk(1)].concat()), &h100)?;
//! let overlapped = simulate(&Schedule::new([chunk(1), chunk(2)].concat()), &h100)?;
//!
//! // Four stages of about 1.2 ms in place of six.
//! assert!((overlapped.total.ratio(serial.total) - 4.0 / 6.0).abs() < 0.01);
//! # Ok::<(), lanecast_model::Error>(())
//! ```
#![cfg_attr(not(test), warn(clippy::wildcard_enum_match_arm))]

mod cancelling;
mod cost;
mod document;
mod error;
mod fabric;
mod gpu;
mod interval;
#[doc(hidden)]
pub mod json;
mod keyword;
pub mod limits;
mod moving;
mod order;
mod outcome;
mod parallel;
mod profile;
mod program;
mod schedule;
mod sharing;
mod sim;
mod timeline;
mod uncertainty;
mod units;

pub use document::{Format, Version};
pub use error::Error;
pub use gpu::{Collectives, Gpu, Unit};
pub use interval::Interval;
pub use outcome::Outcome;
pub use profile::{
    Allocation, Callbacks, Copies, Host, Kernels, Link, Profile, Queues, SharedLink, Source,
    SourceKind, Staging,
};
pub use schedule::{
    Access, Action, Arrangement, Attention, Buffer, BufferAction, BufferCall, Collective,
    CollectiveKind, Convolution, Direction, Exchange, Framework, Gradient, Kernel, KernelClass,
    KernelKind, Location, LoopOwner, Memory, Memset, Op, Origin, Precision, Product, ProgramSource,
    Rank, Reader, RecordedMachine, Role, Schedule, Shape, Site, Stream, StreamId, SyncTarget, Task,
    Thread, Timed, TraceDetail, Transfer, Work,
};
pub use sim::{simulate, simulate_exact, simulate_timeline};
pub use timeline::{HostActivity, HostSpan, LinkUse, Meeting, Reason, Span, Timeline, Wait, Waker};
pub use uncertainty::{ErrorSource, Uncertainty};
pub use units::{Bandwidth, Bytes, FlopRate, Time, UnitError};

// What only lanecast's other crates need.
#[doc(hidden)]
pub use crate::{
    cancelling::{cancel_when, unless_cancelled},
    cost::{Cost, Costs, Load, Ruling},
    document::is_default,
    fabric::Fabric,
    gpu::Figure,
    interval::Account,
    keyword::choose,
    moving::{Move, TimedOn, grid_follows_gpu, load},
    order::{Clock, Issued, Seen, Stamp, follow},
    parallel::WithinMemory,
    profile::{
        HOST_PAGE, MOST_QUEUES,
        edit::in_lower_case,
        parameters::{Fit, PARAMETERS, Parameter, slowed},
    },
    program::{
        BufferId, Call, CallId, Cursor, EventId, Graph, GraphId, Interleaving, Lane, LaneId,
        Management, Program, Scope, SemaphoreId, Step, ThreadId,
    },
    schedule::{
        Abridged, DeviceOp, KernelUnlessSaid, Purpose, Returns, calls_of, kernels_unless_said,
        list_of_ranks, ops_by_site, shown_streams, total_of, write_or_abridge,
    },
    sharing::without_folders,
    sim::simulate_abridged,
    timeline::{SkippedTurns, Skips},
    uncertainty::{Estimate, Z_90},
};
