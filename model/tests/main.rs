//! The simulator and the file formats, held against arithmetic.

mod calls;
mod collectives;
mod common;
mod copies;
mod costs;
mod formats;
mod host;
mod kernels;
mod loops;
mod moving;
mod occupancy;
mod ordering;
mod properties;
