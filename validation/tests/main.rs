//! Fitted profiles, held against measurements.

mod accuracy;
mod collectives;
mod costs;
mod nvbandwidth;
