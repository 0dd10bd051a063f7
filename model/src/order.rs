//! What CUDA guarantees to happen before what.
//!
//! The [`rules`] are written once. The simulator applies them to the tasks that are under way, and
//! [`guarantees`] applies them to vector clocks, which leaves out all timing.

mod guarantees;
mod rules;

pub use guarantees::{Clock, Issued, Seen, Stamp, follow};
pub(crate) use rules::{Frontier, StreamOrder};
