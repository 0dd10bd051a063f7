//! Fitted profiles, held against measurements.

mod accuracy;
mod nvbandwidth;
