//! Every part of the machine works with this context.

use super::{
    agenda::Agenda,
    recorder::{Record, Recorder},
};

pub(super) struct Context {
    pub(super) agenda: Agenda,
    pub(super) recorder: Recorder,
}

impl Context {
    pub(super) fn new(threads: usize, record: Record) -> Self {
        Self { agenda: Agenda::default(), recorder: Recorder::new(threads, record) }
    }
}
