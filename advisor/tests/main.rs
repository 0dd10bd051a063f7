//! Tuning, findings and fixes, on programs whose answers are known.

mod arbitrary;
mod explaining;
mod fixing;
mod jobs;
mod live;
mod offloading;
mod properties;
mod samples;
mod tuning;
