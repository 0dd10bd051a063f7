use std::sync::Arc;

use super::{Origin, StreamId};
use crate::Time;

/// Time for which a trace shows a stream held up, and not by what.
///
/// It starts when the work before it has ended. It costs the host nothing, and takes no part of the
/// GPU.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unexplained {
    /// The stream that is held.
    pub stream: StreamId,
    /// For how long.
    pub time: Time,
    /// A name for timelines and findings.
    pub name: Option<Arc<str>>,
    /// Where in the program it comes from.
    pub origin: Option<Arc<Origin>>,
}

impl Unexplained {
    /// Holds `stream` for `time`.
    pub fn new(stream: u32, time: Time) -> Self {
        Self { stream: StreamId(stream), time, name: None, origin: None }
    }
}
