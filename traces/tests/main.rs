//! The import, on recorded traces and on ones that are written for a case.

mod calls;
mod classifying;
mod common;
mod formats;
mod host;
mod importing;
mod lost;
mod machine;
mod one_offs;
mod processes;
mod properties;
mod replay;
