//! The machine is the host and the GPUs together.

use super::{
    context::Context,
    gpus::Gpus,
    host::Hosts,
    lower::{Layout, Script},
    recorder::Record,
};
use crate::{Bytes, Profile, program::Program};

pub(super) struct Machine<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) hosts: Hosts<'a>,
    pub(super) gpus: Gpus<'a>,
    pub(super) context: Context,
    pub(super) steps: u64,
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        program: &'a Program,
        script: &'a Script,
        layout: Layout,
        profile: &'a Profile,
        working_set: Bytes,
        record: Record,
    ) -> Self {
        Self {
            program,
            hosts: Hosts::new(program, script, profile, working_set),
            gpus: Gpus::new(program, profile, layout, record == Record::Spans),
            context: Context::new(program.threads().len(), record),
            steps: 0,
        }
    }
}
