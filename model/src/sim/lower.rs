//! Turns each kind of work into a [`Job`], and finds the parts of the machine that a program uses.

use std::collections::HashMap;

use index_vec::IndexVec;

use super::{
    blocks::Grid,
    ids::{EngineId, FeederId, GpuId, PoolId},
    job::{Activity, Job, Path},
    links::{Topology, Traffic},
};
use crate::{
    Bytes, Direction, Error, Kernel, Profile, Site, Time, Transfer, Unit,
    program::{Call, CallId, Graph, GraphId, LaneId, Program, Step},
    schedule::{DeviceOp, total_of},
};

/// The driver's own kernels give each thread one 16-byte word at a time.
const DRIVER_THREADS: u32 = 64;
const DRIVER_BYTES_PER_BLOCK: u64 = 16 * DRIVER_THREADS as u64;

/// A program's calls, for one machine.
pub(super) struct Script {
    pub(super) steps: IndexVec<CallId, Step<Box<Job>>>,
    /// What a launch costs the host.
    pub(super) graph_costs: IndexVec<GraphId, Time>,
}

/// The parts of the machine that a script uses.
pub(super) struct Layout {
    /// The number of queues in each pool.
    pub(super) pools: IndexVec<PoolId, usize>,
    pub(super) feeders: usize,
    pub(super) engines: usize,
    pub(super) topology: Topology,
}

pub(super) fn lower(program: &Program, profile: &Profile) -> Result<(Script, Layout), Error> {
    let (needed, count) = (program.devices(), profile.gpu.count);
    if needed > count {
        return Err(Error::new(format!(
            "the schedule uses device {}, so it needs {needed} GPUs, and the profile `{}` has \
             {count}; raise `gpu.count`",
            needed - 1,
            profile.name
        )));
    }
    let mut planner = Planner {
        program,
        profile,
        pools: HashMap::new(),
        pool_sizes: IndexVec::new(),
        feeders: HashMap::new(),
        engines: HashMap::new(),
        topology: Topology::default(),
    };
    let step = |call: &Call| {
        call.step.lowered(|lane, work| planner.job(call.site, lane, work).map(Box::new))
    };
    let script = Script {
        steps: program.calls.iter().map(step).collect::<Result<_, _>>()?,
        graph_costs: program.graphs.iter().map(|graph| graph_cost(graph, profile)).collect(),
    };
    let Planner { pool_sizes: pools, feeders, engines, topology, .. } = planner;
    Ok((script, Layout { pools, feeders: feeders.len(), engines: engines.len(), topology }))
}

fn graph_cost(graph: &Graph, profile: &Profile) -> Time {
    let copies = total_of(graph.ops, &|work| work.is_host_copy().into());
    profile.host.graph + profile.host.graph_copy * copies
}

struct Planner<'a> {
    program: &'a Program<'a>,
    profile: &'a Profile,
    pools: HashMap<(GpuId, Unit), PoolId>,
    pool_sizes: IndexVec<PoolId, usize>,
    feeders: HashMap<(PoolId, LaneId), FeederId>,
    engines: HashMap<(GpuId, Unit), EngineId>,
    topology: Topology,
}

impl Planner<'_> {
    fn job(&mut self, site: Site, lane: LaneId, work: DeviceOp) -> Result<Job, Error> {
        Ok(match work {
            DeviceOp::Copy(copy) => Job { blocking: copy.blocking, ..self.copy(site, lane, copy) },
            DeviceOp::Kernel(kernel) => self.kernel(site, lane, kernel)?,
            DeviceOp::Memset(memset) => self.memset(site, lane, memset.bytes),
        })
    }

    fn kernel(&mut self, site: Site, lane: LaneId, kernel: &Kernel) -> Result<Job, Error> {
        let Profile { host, .. } = self.profile;
        let grid =
            Grid::of_kernel(kernel, self.profile).map_err(|why| self.program.error(site, why))?;
        let mut job = self.on_sms(site, lane, grid);
        job.cost = host.kernel + host.argument * kernel.arguments.into();
        let traffic = [
            (Traffic::ZeroCopyRead, kernel.host_read),
            (Traffic::ZeroCopyWrite, kernel.host_write),
            (Traffic::DeviceMemory, kernel.device_bytes),
        ];
        for (kind, bytes) in traffic.into_iter().filter(|(_, bytes)| !bytes.is_zero()) {
            job.traffic.push((self.topology.route(job.gpu, kind, self.profile), bytes));
        }
        Ok(job)
    }

    fn copy(&mut self, site: Site, lane: LaneId, copy: &Transfer) -> Job {
        let Profile { host, copy: engines, gpu, .. } = self.profile;
        let device = self.gpu_of(lane);
        let peer = copy.to_device.filter(|&peer| GpuId::new(peer as usize) != device);
        let (traffic, activity, startup, wanted_engine) = match (copy.direction, peer) {
            (Direction::HostToDevice, _) => {
                (Traffic::Input, Activity::Input, engines.h2d_startup, 0)
            }
            (Direction::DeviceToHost, _) => {
                (Traffic::Output, Activity::Output, engines.d2h_startup, 1)
            }
            (Direction::DeviceToDevice, Some(peer)) => {
                let spare = peer.checked_rem(engines.engines.saturating_sub(2));
                (
                    Traffic::Peer(GpuId::new(peer as usize)),
                    Activity::Output,
                    engines.d2h_startup,
                    spare.map_or(1, |spare| 2 + spare),
                )
            }
            (Direction::DeviceToDevice, None) => {
                return self.driver_kernel(site, lane, copy.bytes, copy.bytes * 2);
            }
        };
        let mut job = self.on_sms(site, lane, Grid::whole_gpu(gpu));
        if engines.engines > 0 && (copy.bytes > engines.exclusive_limit || copy.bytes.is_zero()) {
            job.path = self.path(lane, Unit::CopyEngine(wanted_engine.min(engines.engines - 1)));
            let limit =
                if copy.is_pageable() { engines.inline_pageable } else { engines.inline_idle };
            if activity == Activity::Input && copy.bytes <= limit.max(engines.inline_always) {
                job.inline = Some(self.path(lane, Unit::CommandStream));
            }
        }
        let route = Some(self.topology.route(device, traffic, self.profile));
        Job {
            activity,
            cost: host.copy,
            staged: copy.is_pageable(),
            bytes: copy.bytes,
            startup,
            route,
            ..job
        }
    }

    fn memset(&mut self, site: Site, lane: LaneId, bytes: Bytes) -> Job {
        let job = self.driver_kernel(site, lane, bytes, bytes);
        if bytes > self.profile.copy.inline_always {
            return job;
        }
        Job { cost: self.profile.host.copy, path: self.path(lane, Unit::CommandStream), ..job }
    }

    /// The kernel that the driver launches to move or fill device memory.
    fn driver_kernel(&mut self, site: Site, lane: LaneId, bytes: Bytes, traffic: Bytes) -> Job {
        let blocks = bytes.get().div_ceil(DRIVER_BYTES_PER_BLOCK).max(1);
        let grid = Grid::persistent(blocks, DRIVER_THREADS, self.profile);
        let job = self.on_sms(site, lane, grid);
        let route = self.topology.route(job.gpu, Traffic::DeviceMemory, self.profile);
        Job { cost: self.profile.host.device_copy, bytes, traffic: vec![(route, traffic)], ..job }
    }

    fn on_sms(&mut self, site: Site, lane: LaneId, grid: Grid) -> Job {
        let (kernel, settings) = (&self.profile.kernel, self.program.lanes[lane]);
        let in_graph = settings.launched_into.is_some();
        Job {
            site,
            lane,
            stream: settings.stream.id,
            staged: false,
            blocking: false,
            gpu: self.gpu_of(lane),
            priority: settings.stream.priority,
            in_graph,
            activity: Activity::Compute,
            cost: Time::ZERO,
            bytes: Bytes::ZERO,
            path: self.path(lane, Unit::Sms),
            inline: None,
            startup: if in_graph { kernel.graph_latency } else { kernel.latency },
            grid,
            route: None,
            traffic: Vec::new(),
        }
    }

    fn gpu_of(&self, lane: LaneId) -> GpuId {
        GpuId::new(self.program.lanes[lane].stream.device as usize)
    }

    fn path(&mut self, lane: LaneId, unit: Unit) -> Path {
        let (device, lanes) = (self.gpu_of(lane), &self.program.lanes);
        let fed = unit.fed_with();
        let pool = *self.pools.entry((device, fed)).or_insert_with(|| self.pool_sizes.push(0));
        // A graph's trunk uses the queues of the stream that it is launched into.
        let is_trunk = |outer: &LaneId| lanes[*outer].stream.id == lanes[lane].stream.id;
        let stream = lanes[lane].launched_into.filter(is_trunk).unwrap_or(lane);
        let new_feeder = FeederId::new(self.feeders.len());
        let feeder = *self.feeders.entry((pool, stream)).or_insert(new_feeder);
        if feeder == new_feeder && self.pool_sizes[pool] < self.profile.queues.leading_to(fed) {
            self.pool_sizes[pool] += 1;
        }
        let new_engine = EngineId::new(self.engines.len());
        Path {
            unit,
            pool,
            feeder,
            engine: *self.engines.entry((device, unit)).or_insert(new_engine),
        }
    }
}
