//! The back end of a build without CUDA: it cannot be opened, so nothing else can be called.

use lanecast_model::{Bytes, Time, program::Program};

use crate::{Device, Error, OpTime, RealKernel, Run};

pub(crate) enum Machine {}

impl Machine {
    pub(crate) fn open() -> Result<(Self, Device), Error> {
        Err(Error::NotBuilt)
    }

    pub(crate) fn free_memory(&self) -> Result<Bytes, Error> {
        match *self {}
    }

    pub(crate) fn time(&mut self, _: &Program, _: u32, _: u32) -> Result<Vec<Run>, Error> {
        match *self {}
    }

    pub(crate) fn trace(&mut self, _: &Program) -> Result<Vec<OpTime>, Error> {
        match *self {}
    }

    pub(crate) fn time_real(
        &mut self,
        _: RealKernel,
        _: Bytes,
        _: u32,
        _: &[u32],
        _: u32,
    ) -> Result<(Time, Vec<Vec<Run>>), Error> {
        match *self {}
    }
}
