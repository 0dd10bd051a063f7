//! A workload says what a schedule's operations run and move: stand-ins over pools, or real kernels over
//! real data.

use lanecast_model::{Bytes, Kernel, Transfer};

use crate::{
    driver::{Address, Arguments, CopyKind, Launch},
    error::Error,
    machine::Machine,
};

/// A kernel of the schedule, ready to launch.
#[derive(Clone, Copy)]
pub(crate) struct Prepared<'s> {
    pub(crate) kernel: &'s Kernel,
    pub(crate) launch: Launch,
    /// How long a stand-in holds each block, as `StandIn` in `stand_in.cu` takes it.
    pub(crate) hold: i64,
}

pub(crate) trait Workload: Sync {
    /// What runs for `kernel` on `gpu`, which is current.
    fn prepare<'s>(
        &self,
        machine: &Machine,
        gpu: u32,
        kernel: &'s Kernel,
    ) -> Result<Prepared<'s>, Error>;

    /// A fresh pass through the memory, for one run of one thread.
    fn operands(&self) -> Box<dyn Operands>;
}

/// Gives each operation its memory, in the order of issue.
pub(crate) trait Operands {
    /// The source and the target.
    fn of_copy(&mut self, gpu: u32, kind: CopyKind, copy: &Transfer) -> [Address; 2];
    fn of_fill(&mut self, gpu: u32, bytes: Bytes) -> Address;
    fn of_kernel(&mut self, gpu: u32, prepared: &Prepared) -> Arguments;
}
