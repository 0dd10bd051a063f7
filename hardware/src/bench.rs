//! Opens this machine's GPUs, and times schedules on them.

use std::sync::Arc;

use lanecast_model::{Bytes, Program, Schedule};

use crate::{
    collectives::with_stand_ins,
    device::Device,
    driver::Driver,
    error::Error,
    machine::Machine,
    results::{OpTime, Run},
    stand_ins::StandIns,
    timing,
};

/// This machine's GPUs, opened for measuring.
pub struct Bench {
    pub(crate) stand_ins: StandIns,
    pub(crate) machine: Machine,
}

impl Bench {
    /// Opens the GPUs that `CUDA_VISIBLE_DEVICES` allows.
    pub fn open() -> Result<Self, Error> {
        #[cfg(feature = "cuda")]
        let driver = crate::cuda::Cuda::start().map(|cuda| Arc::new(cuda) as _);
        #[cfg(not(feature = "cuda"))]
        let driver = Err(Error::NotBuilt);
        driver.and_then(Self::on)
    }

    pub(crate) fn on(driver: Arc<dyn Driver>) -> Result<Self, Error> {
        Ok(Self { stand_ins: StandIns::default(), machine: Machine::open(driver)? })
    }

    pub fn device(&self) -> &Device {
        &self.machine.devices[0]
    }

    pub fn free_memory(&self) -> Result<Bytes, Error> {
        self.machine.driver.bind(0)?;
        self.machine.driver.free_memory()
    }

    /// Runs `schedule` at least `warm_up` times and for at least 5 ms, and then times it `runs` times.
    pub fn time(
        &mut self,
        schedule: &Schedule,
        warm_up: u32,
        runs: u32,
    ) -> Result<Vec<Run>, Error> {
        let schedule = with_stand_ins(schedule)?;
        timing::time(&self.provide_for(&schedule)?, &self.machine, &self.stand_ins, warm_up, runs)
    }

    /// Runs `schedule` with an event on each side of every operation outside a graph.
    ///
    /// The events slow the host down, so totals come from [`Bench::time`].
    pub fn trace(&mut self, schedule: &Schedule) -> Result<Vec<OpTime>, Error> {
        let schedule = with_stand_ins(schedule)?;
        timing::trace(&self.provide_for(&schedule)?, &self.machine, &self.stand_ins)
    }

    fn provide_for<'s>(&mut self, schedule: &'s Schedule) -> Result<Program<'s>, Error> {
        let program = Program::compile(schedule)?;
        self.machine.provide(program.devices())?;
        self.stand_ins.provide_for(&program, &self.machine)?;
        Ok(program)
    }
}
