//! The back end on the CUDA driver.

mod driver;
mod gpu;
mod issue;
mod memory;
mod plan;
mod properties;
mod real;
mod threads;

use lanecast_model::{Bytes, Time, program::Program};

use self::{driver::Event, gpu::OpenGpu, memory::Pools, plan::Plan};
use crate::{Device, Error, OpTime, RealKernel, Run};

/// A fresh thread makes its calls more slowly for about this long.
const WARM_UP: Time = Time::from_nanos(2_000_000);
/// Each traced operation takes two events.
const MOST_TRACED_CALLS: u64 = 100_000;

pub(crate) struct Machine {
    // Fields drop in order, and memory must go before the contexts that own it.
    pools: Pools,
    gpus: Vec<OpenGpu>,
    available: u32,
}

impl Machine {
    pub(crate) fn open() -> Result<(Self, Device), Error> {
        let available = cust::init(cust::CudaFlags::empty())
            .and_then(|()| cust::device::Device::num_devices())
            .map_err(|cause| Error::NoGpu(format!("the driver says {cause}")))?;
        if available == 0 {
            return Err(Error::NoGpu("the driver lists none".into()));
        }
        let first = OpenGpu::open(0)?;
        let device = first.properties.clone();
        Ok((Self { pools: Pools::default(), gpus: vec![first], available }, device))
    }

    pub(crate) fn free_memory(&self) -> Result<Bytes, Error> {
        self.gpus[0].free_memory()
    }

    pub(crate) fn time(
        &mut self,
        program: &Program,
        warm_up: u32,
        runs: u32,
    ) -> Result<Vec<Run>, Error> {
        let plan = self.plan(program)?;
        // The first run is slow for reasons of its own, so the second tells how long one takes.
        let usual = threads::run(&plan, 2, None)?[1].total;
        let warm_up = warm_up.max(WARM_UP.ratio(usual) as u32);
        let mut timed = threads::run(&plan, warm_up.saturating_add(runs), None)?;
        Ok(timed.split_off(warm_up as usize))
    }

    pub(crate) fn trace(&mut self, program: &Program) -> Result<Vec<OpTime>, Error> {
        let calls = program.schedule.calls();
        if program.devices() > 1 || program.entries.len() > 1 || calls > MOST_TRACED_CALLS {
            return Err(Error::Schedule(lanecast_model::Error::new(format!(
                "single operations are timed on one GPU and one host thread, for at most \
                 {MOST_TRACED_CALLS} calls"
            ))));
        }
        let plan = self.plan(program)?;
        plan.gpus[0].bind()?;
        let pair = |_| Ok([Event::with_timing()?, Event::with_timing()?]);
        let events: Vec<[Event; 2]> = (0..calls).map(pair).collect::<Result<_, Error>>()?;
        threads::run(&plan, 3, Some(&events))?;

        let mut offsets = Vec::new();
        for (site, [start, end]) in plan.sites_outside_graphs().zip(&events) {
            offsets.push((
                site,
                start.micros_since(&events[0][0])?,
                end.micros_since(&events[0][0])?,
            ));
        }
        let earliest = offsets.iter().map(|&(_, start, _)| start).fold(0.0, f64::min);
        let time = |micros: f64| Time::from_micros(micros - earliest);
        let op_time = |(site, start, end)| OpTime { site, start: time(start), end: time(end) };
        Ok(offsets.into_iter().map(op_time).collect())
    }

    pub(crate) fn time_real(
        &mut self,
        kernel: RealKernel,
        bytes: Bytes,
        streams: u32,
        chunks: &[u32],
        runs: u32,
    ) -> Result<(Time, Vec<Vec<Run>>), Error> {
        // The pools make room for the data.
        self.pools = Pools::default();
        real::time(&self.gpus[0], kernel, bytes, streams, chunks, runs)
    }

    fn plan<'m>(&'m mut self, program: &'m Program) -> Result<Plan<'m>, Error> {
        let needed = program.devices();
        if needed > self.available {
            return Err(Error::Schedule(lanecast_model::Error::new(format!(
                "the schedule needs {needed} GPUs, and this machine has {}",
                self.available
            ))));
        }
        for ordinal in self.gpus.len() as u32..needed {
            let gpu = OpenGpu::open(ordinal)?;
            self.gpus.iter().try_for_each(|other| gpu.connect(other))?;
            self.gpus.push(gpu);
        }
        let gpus = &self.gpus[..needed as usize];
        self.pools.provide_for(program, gpus)?;
        Plan::new(program, gpus, &self.pools)
    }
}
