//! A checked schedule in the form that a back end executes: a few kinds of step, with numbers in
//! place of names.

mod check;
mod code;
mod compile;
mod cursor;
mod ids;

pub use code::{Call, Graph, Lane, Program, Scope, Step};
pub use cursor::{Cursor, Interleaving};
pub use ids::{CallId, EventId, GraphId, LaneId, SemaphoreId, ThreadId};
