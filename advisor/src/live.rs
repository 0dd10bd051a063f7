//! Tunes a job that is at hand, and so can be sampled and timed.
//!
//! The caller owns the GPU, and does what it is asked through [`Job`]. The [`Planner`] decides which
//! chunks to sample, predicts the plans, and has the close ones timed while there is time.

mod conditions;
mod deadline;
mod job;
mod planner;
mod sizes;
mod survey;
mod trial;

pub use conditions::{Conditions, Data};
pub use deadline::Budget;
pub use job::{Cut, Job, Measurement};
pub use planner::Planner;
pub use sizes::Shape;
pub use trial::Choice;
