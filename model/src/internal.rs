//! What joins lanecast's own crates to each other. None of it is stable.
#![allow(missing_docs, reason = "the items are documented where they are defined")]

pub use crate::{
    cancelling::Cancelled,
    interval::Z_90,
    keyword::choose,
    moving::{Cases, Move, Reference, grid_follows_gpu, load, uses_tensor_cores},
    order::{Clock, Issued, Seen, Stamp, follow},
    profile::{
        HOST_PAGE, MOST_QUEUES,
        edit::in_lower_case,
        likeness::{complete_rates, is_same_product, name_for_model, namesake, of_model, relative},
        parameters::{Fit, PARAMETERS, Parameter, Subsystem, slowed},
    },
    program::{
        BufferId, Call, CallId, Cursor, EventId, Graph, GraphId, Interleaving, Lane, LaneId,
        Management, Program, Scope, SemaphoreId, Step, ThreadId,
    },
    schedule::{
        DeviceOp, Effect, Purpose, Returns, accesses_mut, calls_of, ops_by_site, shown_streams,
        stream_mut, total_of, write_or_abridge,
    },
    sim::simulate_abridged,
    timeline::{SkippedTurns, Skips},
};

/// For `#[serde(serialize_with)]`: quantities as the plain numbers that answers hold in JSON.
pub mod json {
    use serde::{Serialize, Serializer};

    use crate::{Bytes, Time};

    pub fn micros<S: Serializer>(time: &Time, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_f64(time.micros())
    }

    pub fn all_micros<S: Serializer>(times: &[Time], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(times.iter().map(|time| time.micros()))
    }

    pub fn bytes<S: Serializer>(size: &Bytes, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u64(size.get())
    }

    pub fn optional_bytes<S: Serializer>(size: &Option<Bytes>, out: S) -> Result<S::Ok, S::Error> {
        size.map(Bytes::get).serialize(out)
    }
}
