//! Offers each of lanecast's commands as one function.
//!
//! A function takes a [`request`], reads and writes the files that it names, and returns an
//! [`Answer`]: the result with its interval, the profile that it rests on, and the warnings. An
//! [`Observer`] is told the progress and can cancel. The crates underneath, which work on values
//! and touch no files, are gathered here as [`model`], [`advisor`] and so on.
//!
//! ```
//! use lanecast_library::{Unobserved, model::{Bytes, Time}, request, tune};
//!
//! let mut request = request::Tune::default();
//! request.machine.profile = Some("h100".into());
//! request.job.input = Some(Bytes::mib(256));
//! request.job.output = Some(Bytes::mib(256));
//! request.job.kernel_time = Some(Time::from_micros(5000.0));
//!
//! let answer = tune(&request, &Unobserved)?;
//! assert!(answer.result.best.total < answer.result.serial.scaled(0.5));
//! assert_eq!(answer.to_json()["profile"]["name"], "h100");
//! # Ok::<(), lanecast_library::Error>(())
//! ```
#![cfg_attr(not(test), warn(clippy::wildcard_enum_match_arm))]

mod answer;
mod any_request;
mod commands;
mod default_profile;
#[doc(hidden)]
pub mod embedding;
mod error;
mod files;
mod gate;
mod job;
mod kernel_notes;
mod layers;
mod machine;
mod measuring;
mod observer;
mod page;
mod pictures;
mod program;
mod search;
mod timed_on;
mod tracing;
mod values;
mod workflow;

pub use answer::{Answer, Basis};
pub use any_request::{Reply, Request, Shown};
pub use commands::{
    calibrate::{Calibrated, calibrate},
    compare::{Compared, ComparedVersion, compare},
    explain::explain,
    import::{Imported, import},
    measure::measure,
    offload::offload,
    reference::{FileKind, ProfileList, ProfileSummary, profile, profiles, schema},
    simulate::{Simulation, simulate},
    tune::tune,
    validate::validate,
    whatif::{Study, whatif},
};
pub use default_profile::default_profile;
pub use error::{Error, ErrorKind, Excerpt};
pub use files::abandon_drafts;
pub use lanecast_advisor as advisor;

pub use lanecast_model as model;
pub use lanecast_report as report;
pub use lanecast_traces as traces;
pub use lanecast_validation as validation;
pub use observer::{Observer, Progress, Unobserved};
pub use page::{Page, TextView};

/// What each command is asked. Start from `default()`, and set the fields that you need.
///
/// A field is the command line's option and Python's keyword of the same name.
pub mod request {
    pub use crate::{
        commands::{
            calibrate::Calibrate, compare::Compare, explain::Explain, import::Import,
            measure::Measure, offload::Offload, simulate::Simulate, tune::Tune, validate::Validate,
            whatif::Whatif,
        },
        job::Job,
        machine::Machine,
        measuring::Measuring,
        pictures::Pictures,
        search::Search,
        tracing::Tracing,
        values::{Assignment, Destination, Input, Percent, TimeRange},
    };
}
