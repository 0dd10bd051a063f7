//! Works out what CUDA guarantees to happen before what.
//!
//! The [`rules`] are written once. The simulator applies them to the tasks that are under way, and
//! [`guarantees`] applies them to [`clock`]s, which leaves out all timing.

mod clock;
mod guarantees;
mod rules;
mod table;
mod view;

pub use clock::{Clock, Stamp};
pub use guarantees::{Issued, Seen, follow};
pub(crate) use rules::{Frontier, StreamOrder};
pub(crate) use table::Dense;
