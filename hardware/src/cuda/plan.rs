//! Everything that is made before the clock starts: streams, events, launches and graphs.

use lanecast_model::{
    Kernel, Site, StreamId, Time, Work,
    program::{Call, Cursor, Program},
};

use super::{
    driver::{Event, Graph, Stream},
    gpu::{self, Launch, OpenGpu},
    issue::Issuer,
    memory::Pools,
};
use crate::Error;

/// A program with its driver objects. Dropping it drains every GPU that it used.
pub(super) struct Plan<'m> {
    pub(super) program: &'m Program<'m>,
    pub(super) gpus: &'m [OpenGpu],
    pub(super) pools: &'m Pools,
    /// By instruction.
    pub(super) prepared: Vec<Prepared>,
    /// By event.
    pub(super) events: Vec<Option<Event>>,
    /// By lane.
    pub(super) streams: Vec<Stream>,
}

// SAFETY: the driver's calls on streams, events, functions and graphs are thread-safe, and a plan
// is only read while its threads run.
unsafe impl Sync for Plan<'_> {}

pub(super) enum Prepared {
    Nothing,
    Kernel { launch: Launch, block_time: Time },
    Graph(Graph),
}

impl<'m> Plan<'m> {
    pub(super) fn new(
        program: &'m Program,
        gpus: &'m [OpenGpu],
        pools: &'m Pools,
    ) -> Result<Self, Error> {
        let (prepared, events, streams) = (Vec::new(), Vec::new(), Vec::new());
        let mut plan = Self { program, gpus, pools, prepared, events, streams };
        plan.create_streams()?;
        plan.create_events()?;
        for instruction in &program.code {
            plan.prepared.push(match instruction.call {
                Call::Kernel { lane, kernel } => plan.stand_in(lane, kernel, instruction.site)?,
                _ => Prepared::Nothing,
            });
        }
        for (begin, instruction) in program.code.iter().enumerate() {
            if let Call::BeginGraph { lane, ref branches, .. } = instruction.call {
                plan.prepared[begin] = Prepared::Graph(plan.capture(begin, lane, branches)?);
            }
        }
        Ok(plan)
    }

    pub(super) fn device_of(&self, lane: usize) -> usize {
        self.program.lanes[lane].stream.device as usize
    }

    /// The site of each copy, kernel and memset that the main thread issues by a call of its own.
    pub(super) fn sites_outside_graphs(&self) -> impl Iterator<Item = Site> {
        let code = &self.program.code;
        let mut cursor = Cursor::new(0);
        std::iter::from_fn(move || {
            loop {
                let instruction = &code[cursor.advance(code)?];
                match instruction.call {
                    Call::BeginGraph { end, .. } => cursor.skip_past(end),
                    Call::Copy { .. } | Call::Kernel { .. } | Call::Memset { .. } => {
                        return Some(instruction.site);
                    }
                    _ => {}
                }
            }
        })
    }

    fn create_streams(&mut self) -> Result<(), Error> {
        for (index, lane) in self.program.lanes.iter().enumerate() {
            self.gpus[self.device_of(index)].bind()?;
            let is_branch = lane.launched_into.is_some();
            self.streams.push(if lane.stream.id == StreamId::DEFAULT && !is_branch {
                Stream::legacy_default()
            } else {
                Stream::new(lane.stream.non_blocking || is_branch, lane.stream.priority)?
            });
        }
        Ok(())
    }

    fn create_events(&mut self) -> Result<(), Error> {
        let mut homes = vec![None; self.program.events];
        self.events.resize_with(self.program.events, || None);
        for instruction in &self.program.code {
            let Call::Record { lane, event } = instruction.call else { continue };
            let device = self.device_of(lane);
            if *homes[event].get_or_insert(device) != device {
                return Err(
                    self.refusal(instruction.site, "CUDA cannot record one event on two GPUs")
                );
            }
            if self.events[event].is_none() {
                self.gpus[device].bind()?;
                self.events[event] = Some(Event::without_timing()?);
            }
        }
        Ok(())
    }

    fn stand_in(&self, lane: usize, kernel: &Kernel, site: Site) -> Result<Prepared, Error> {
        let open = &self.gpus[self.device_of(lane)];
        let gpu = open.properties.gpu();
        let per_sm = gpu.blocks_per_sm_of(kernel).map_err(|why| self.refusal(site, &why))?;
        let ((blocks, threads), block_time) = match kernel.work {
            Work::Blocks { blocks, threads, block_time, .. } => ((blocks, threads), block_time),
            Work::Grid { blocks, threads, time, .. } => {
                let waves = blocks.div_ceil(u64::from(per_sm) * u64::from(gpu.sms));
                ((blocks, threads), time.scaled(1.0 / waves as f64))
            }
            Work::Full(time) => (gpu.full_grid(), time),
            Work::Opaque(time) => ((1, 32), time),
            _ => return Err(self.refusal(site, "this kind of kernel has no stand-in")),
        };
        let blocks = i32::try_from(blocks)
            .map_err(|_| self.refusal(site, "a stand-in's grid holds under 2^31 blocks"))?;
        // A stand-in's registers are fixed, so shared memory imposes the same occupancy instead.
        let unlimited = gpu.blocks_per_sm_of(&kernel.clone().with_registers(0));
        let shared_memory = match kernel.work.shape() {
            None => 0,
            Some(_) if unlimited == Ok(per_sm) => kernel.shared_memory.get(),
            Some(_) => {
                let share = gpu.shared_memory_per_sm.get() / u64::from(per_sm) / 256 * 256;
                share.saturating_sub(gpu.shared_memory_reserved.get())
            }
        };
        open.bind()?;
        let function = open.stand_in(kernel.arguments)?;
        let (blocks, shared_memory) = (blocks as u32, shared_memory as u32);
        Ok(Prepared::Kernel {
            launch: Launch { function, blocks, threads, shared_memory },
            block_time,
        })
    }

    /// Captures the graph that starts at instruction `begin`, with each branch forked and joined.
    fn capture(&self, begin: usize, lane: usize, branches: &[usize]) -> Result<Graph, Error> {
        let home = &self.gpus[self.device_of(lane)];
        home.bind()?;
        let (origin, fork) = (Stream::new(true, 0)?, Event::without_timing()?);
        origin.capture(|| {
            origin.record(&fork)?;
            branches.iter().try_for_each(|&branch| self.streams[branch].wait(&fork))?;
            Issuer::new(self, None)?.issue_graph_body(begin)?;
            for &branch in branches {
                self.gpus[self.device_of(branch)].bind()?;
                let join = Event::without_timing()?;
                self.streams[branch].record(&join)?;
                origin.wait(&join)?;
            }
            home.bind()
        })
    }

    fn refusal(&self, site: Site, why: &str) -> Error {
        lanecast_model::Error::new(why).at(self.program.schedule.path(site)).into()
    }
}

impl Drop for Plan<'_> {
    fn drop(&mut self) {
        for gpu in self.gpus {
            // A context that has failed runs nothing more, so there is nothing to wait for.
            let _ = gpu.bind().and_then(|()| gpu::synchronize());
        }
    }
}
