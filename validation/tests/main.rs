//! Fitted profiles, held against measurements.

mod accuracy;
mod costs;
mod nvbandwidth;
