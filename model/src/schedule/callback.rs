use std::sync::Arc;

use super::{Access, Origin, StreamId};
use crate::Time;

/// A host function in a stream, as by `cudaLaunchHostFunc`. The stream waits until it has returned.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Callback {
    /// The stream that orders it.
    pub stream: StreamId,
    /// How long the function runs.
    pub time: Time,
    /// A name for timelines and findings.
    pub name: Option<Arc<str>>,
    /// The buffers that it reads.
    pub reads: Vec<Access>,
    /// The buffers that it writes.
    pub writes: Vec<Access>,
    /// Where in the program it comes from.
    pub origin: Option<Arc<Origin>>,
}

impl Callback {
    /// A function that runs for `time`.
    pub fn new(stream: u32, time: Time) -> Self {
        Self {
            stream: StreamId(stream),
            time,
            name: None,
            reads: Vec::new(),
            writes: Vec::new(),
            origin: None,
        }
    }
}
