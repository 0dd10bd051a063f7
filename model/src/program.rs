//! A program is a checked schedule in the form that a back end executes: a few kinds of step, with
//! numbers in place of names.

mod check;
mod code;
mod compile;
mod cursor;
mod groups;
mod ids;
mod lifetimes;
mod turns;

pub use code::{Call, Graph, Lane, Management, Program, Scope, Step};
pub use cursor::{Cursor, Interleaving};
pub(crate) use cursor::{OpenLoop, Place, Stop};
pub(crate) use groups::{Groups, Seat};
pub(crate) use ids::GroupId;
pub use ids::{BufferId, CallId, EventId, GraphId, LaneId, SemaphoreId, ThreadId};
pub(crate) use turns::Signals;
