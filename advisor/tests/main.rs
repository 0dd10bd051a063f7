//! Tuning, findings and fixes, on programs whose answers are known.

mod explaining;
mod fixing;
mod properties;
mod samples;
mod tuning;
