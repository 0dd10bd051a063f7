//! Works out once, for each instruction, what does not change from one repetition to the next.

use std::collections::HashMap;

use super::{
    blocks::Grid,
    links::{Topology, Traffic},
};
use crate::{
    Bytes, Direction, Error, Kernel, Profile, Site, Time, Transfer, Unit,
    program::{Call, Program},
};

/// The driver's own kernels give each thread one 16-byte word at a time.
const DRIVER_THREADS: u32 = 64;
const DRIVER_BYTES_PER_BLOCK: u64 = 16 * DRIVER_THREADS as u64;

/// What the driver sees a stream as doing. Changing it costs the host extra.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Activity {
    #[default]
    Compute,
    Input,
    Output,
}

/// Where a task runs, and the queue that leads there.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) unit: Unit,
    pub(super) queue: u32,
    /// Unused on the SMs.
    pub(super) engine: u32,
}

/// One copy, kernel or memset of the schedule.
pub(super) struct Work {
    pub(super) site: Site,
    pub(super) lane: u32,
    pub(super) device: u32,
    pub(super) priority: i32,
    pub(super) in_graph: bool,
    pub(super) activity: Activity,
    /// What the call costs the host.
    pub(super) cost: Time,
    pub(super) bytes: Bytes,
    pub(super) path: Path,
    /// The command stream, for a copy that may be small enough for it.
    pub(super) inline: Option<Path>,
    /// The time before the blocks start, or that an engine takes before bytes move.
    pub(super) startup: Time,
    /// Used on the SMs only.
    pub(super) grid: Grid,
    /// The route of a copy's bytes.
    pub(super) route: Option<u32>,
    /// A kernel's own traffic, by route.
    pub(super) traffic: Vec<(u32, Bytes)>,
}

pub(super) enum Job {
    Work(Box<Work>),
    /// What launching the graph costs the host.
    Graph(Time),
    Other,
}

/// The jobs, and the parts of the machine that they use.
pub(super) struct Layout {
    pub(super) jobs: Vec<Job>,
    pub(super) queues: usize,
    pub(super) engines: usize,
    pub(super) topology: Topology,
}

impl Layout {
    pub(super) fn new(program: &Program, profile: &Profile) -> Result<Self, Error> {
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
            queue_of_lane: queue_of_each_lane(program, profile),
            queues: HashMap::new(),
            engines: HashMap::new(),
            topology: Topology::default(),
        };
        let mut jobs = Vec::with_capacity(program.code.len());
        for instruction in &program.code {
            let site = instruction.site;
            let work = match instruction.call {
                Call::Copy { lane, copy } => planner.copy(site, lane, copy),
                Call::Kernel { lane, kernel } => planner.kernel(site, lane, kernel)?,
                Call::Memset { lane, memset } => planner.memset(site, lane, memset.bytes),
                Call::BeginGraph { end, .. } => {
                    jobs.push(Job::Graph(planner.graph_cost(jobs.len(), end)));
                    continue;
                }
                _ => {
                    jobs.push(Job::Other);
                    continue;
                }
            };
            jobs.push(Job::Work(Box::new(work)));
        }
        let Planner { queues, engines, topology, .. } = planner;
        Ok(Self { jobs, queues: queues.len(), engines: engines.len(), topology })
    }
}

/// Streams take a device's queues in turn, in order of first use.
fn queue_of_each_lane(program: &Program, profile: &Profile) -> Vec<u32> {
    let mut taken = vec![0; program.devices() as usize];
    let mut queues: Vec<u32> = Vec::with_capacity(program.lanes.len());
    for lane in &program.lanes {
        let trunk =
            lane.launched_into.filter(|&outer| program.lanes[outer].stream.id == lane.stream.id);
        queues.push(trunk.map(|outer| queues[outer]).unwrap_or_else(|| {
            let taken = &mut taken[lane.stream.device as usize];
            *taken += 1;
            (*taken - 1) % profile.queues.count
        }));
    }
    queues
}

struct Planner<'a> {
    program: &'a Program<'a>,
    profile: &'a Profile,
    queue_of_lane: Vec<u32>,
    queues: HashMap<(u32, Unit, u32), u32>,
    engines: HashMap<(u32, Unit), u32>,
    topology: Topology,
}

impl Planner<'_> {
    fn kernel(&mut self, site: Site, lane: usize, kernel: &Kernel) -> Result<Work, Error> {
        let Profile { host, .. } = self.profile;
        let grid = Grid::of_kernel(kernel, self.profile)
            .map_err(|why| Error::new(why).at(self.program.schedule.path(site)))?;
        let mut work = self.on_sms(site, lane, grid);
        work.cost = host.kernel + host.argument * kernel.arguments.into();
        let traffic = [
            (Traffic::ZeroCopyRead, kernel.host_read),
            (Traffic::ZeroCopyWrite, kernel.host_write),
            (Traffic::DeviceMemory, kernel.device_bytes),
        ];
        for (kind, bytes) in traffic.into_iter().filter(|(_, bytes)| !bytes.is_zero()) {
            work.traffic.push((self.topology.route(work.device, kind, self.profile), bytes));
        }
        Ok(work)
    }

    fn copy(&mut self, site: Site, lane: usize, copy: &Transfer) -> Work {
        let Profile { host, copy: engines, gpu, .. } = self.profile;
        let device = self.program.lanes[lane].stream.device;
        let peer = copy.to_device.filter(|&peer| peer != device);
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
                    Traffic::Peer(peer),
                    Activity::Output,
                    engines.d2h_startup,
                    spare.map_or(1, |spare| 2 + spare),
                )
            }
            (Direction::DeviceToDevice, None) => {
                return self.driver_kernel(site, lane, copy.bytes, copy.bytes * 2);
            }
        };
        let mut work = self.on_sms(site, lane, Grid::whole_gpu(gpu));
        if engines.engines > 0 && (copy.bytes > engines.exclusive_limit || copy.bytes.is_zero()) {
            work.path = self.path(lane, Unit::CopyEngine(wanted_engine.min(engines.engines - 1)));
            let limit =
                if copy.is_pageable() { engines.inline_pageable } else { engines.inline_idle };
            if activity == Activity::Input && copy.bytes <= limit.max(engines.inline_always) {
                work.inline = Some(self.path(lane, Unit::CommandStream));
            }
        }
        let route = Some(self.topology.route(device, traffic, self.profile));
        Work { activity, cost: host.copy, bytes: copy.bytes, startup, route, ..work }
    }

    fn memset(&mut self, site: Site, lane: usize, bytes: Bytes) -> Work {
        let work = self.driver_kernel(site, lane, bytes, bytes);
        if bytes > self.profile.copy.inline_always {
            return work;
        }
        Work { cost: self.profile.host.copy, path: self.path(lane, Unit::CommandStream), ..work }
    }

    /// The kernel that the driver launches to move or fill device memory.
    fn driver_kernel(&mut self, site: Site, lane: usize, bytes: Bytes, traffic: Bytes) -> Work {
        let blocks = bytes.get().div_ceil(DRIVER_BYTES_PER_BLOCK).max(1);
        let grid = Grid::persistent(blocks, DRIVER_THREADS, self.profile);
        let work = self.on_sms(site, lane, grid);
        let route = self.topology.route(work.device, Traffic::DeviceMemory, self.profile);
        Work { cost: self.profile.host.device_copy, bytes, traffic: vec![(route, traffic)], ..work }
    }

    fn on_sms(&mut self, site: Site, lane: usize, grid: Grid) -> Work {
        let (kernel, settings) = (&self.profile.kernel, self.program.lanes[lane]);
        let in_graph = settings.launched_into.is_some();
        Work {
            site,
            lane: lane as u32,
            device: settings.stream.device,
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

    fn path(&mut self, lane: usize, unit: Unit) -> Path {
        let device = self.program.lanes[lane].stream.device;
        let (new_queue, new_engine) = (self.queues.len() as u32, self.engines.len() as u32);
        // Inline data sits between the kernels' commands, so it shares their queue.
        let fed = if unit == Unit::CommandStream { Unit::Sms } else { unit };
        Path {
            unit,
            queue: *self.queues.entry((device, fed, self.queue_of_lane[lane])).or_insert(new_queue),
            engine: *self.engines.entry((device, unit)).or_insert(new_engine),
        }
    }

    fn graph_cost(&self, begin: usize, end: usize) -> Time {
        let crosses_link = |call: &Call| matches!(call, Call::Copy { copy, .. } if copy.direction != Direction::DeviceToDevice);
        let copies = self.program.code[begin..end].iter().filter(|node| crosses_link(&node.call));
        self.profile.host.graph + self.profile.host.graph_copy * copies.count() as u64
    }
}
