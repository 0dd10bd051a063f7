//! Everything that is made before the clock starts: streams, events and launches.

use index_vec::IndexVec;
use lanecast_model::{
    Bytes, Direction, StreamId, Transfer,
    internal::{Call, CallId, DeviceOp, EventId, GraphId, LaneId, Program, Step},
};

use crate::{
    driver::{CopyKind, EventHandle, GraphHandle, StreamHandle},
    error::Error,
    handles::{self, Owned},
    machine::Machine,
    workload::{Prepared, Workload},
};

/// A copy, kernel or memset that lacks only its memory.
#[derive(Clone, Copy)]
pub(crate) enum Ready<'s> {
    Copy(CopyKind, &'s Transfer),
    Kernel(Prepared<'s>),
    Fill(Bytes),
}

/// A program with its driver objects. Dropping it drains every GPU that it used, and it borrows
/// the workload, so no memory is freed under running work.
pub(crate) struct Plan<'m> {
    pub(crate) program: &'m Program<'m>,
    pub(crate) machine: &'m Machine,
    pub(crate) workload: &'m dyn Workload,
    pub(crate) steps: IndexVec<CallId, Step<Ready<'m>>>,
    /// Empty until they have been captured.
    pub(crate) graphs: IndexVec<GraphId, Owned<GraphHandle>>,
    pub(crate) gpus: u32,
    events: IndexVec<EventId, Owned<EventHandle>>,
    /// None for the legacy default stream.
    streams: IndexVec<LaneId, Option<Owned<StreamHandle>>>,
}

impl<'m> Plan<'m> {
    pub(crate) fn new(
        program: &'m Program,
        machine: &'m Machine,
        workload: &'m dyn Workload,
    ) -> Result<Self, Error> {
        let step = |call: &Call<'m>| {
            let ready = |lane: LaneId, work| {
                ready(work, program.lanes[lane].stream.device, machine, workload)
            };
            call.step.lowered(ready).map_err(|error| error.at(|| program.schedule.path(call.site)))
        };
        Ok(Self {
            streams: create_streams(program, machine)?,
            events: create_events(program, machine)?,
            steps: program.calls.iter().map(step).collect::<Result<_, _>>()?,
            graphs: IndexVec::new(),
            gpus: program.devices(),
            program,
            machine,
            workload,
        })
    }

    pub(crate) fn gpu_of(&self, lane: LaneId) -> u32 {
        self.program.lanes[lane].stream.device
    }

    pub(crate) fn stream(&self, lane: LaneId) -> StreamHandle {
        self.streams[lane].as_ref().map_or(StreamHandle::DEFAULT, |stream| stream.handle)
    }

    pub(crate) fn event(&self, event: EventId) -> EventHandle {
        self.events[event].handle
    }
}

impl Drop for Plan<'_> {
    fn drop(&mut self) {
        handles::drain(&*self.machine.driver, self.gpus);
    }
}

fn ready<'s>(
    work: DeviceOp<'s>,
    gpu: u32,
    machine: &Machine,
    workload: &dyn Workload,
) -> Result<Ready<'s>, Error> {
    Ok(match work {
        DeviceOp::Copy(copy) => {
            let kind = match (copy.direction, copy.to_device) {
                (Direction::HostToDevice, _) => CopyKind::ToDevice,
                (Direction::DeviceToHost, _) => CopyKind::ToHost,
                (_, Some(to_gpu)) if to_gpu != gpu => CopyKind::Peer { from_gpu: gpu, to_gpu },
                (_, _) => CopyKind::WithinDevice,
            };
            Ready::Copy(kind, copy)
        }
        DeviceOp::Kernel(kernel) => {
            machine.driver.bind(gpu)?;
            Ready::Kernel(workload.prepare(machine, gpu, kernel)?)
        }
        DeviceOp::Memset(memset) => Ready::Fill(memset.bytes),
    })
}

fn create_streams(
    program: &Program,
    machine: &Machine,
) -> Result<IndexVec<LaneId, Option<Owned<StreamHandle>>>, Error> {
    let mut streams = IndexVec::new();
    for lane in &program.lanes {
        let is_branch = lane.launched_into.is_some();
        if lane.stream.id == StreamId::DEFAULT && !is_branch {
            streams.push(None);
            continue;
        }
        machine.driver.bind(lane.stream.device)?;
        let non_blocking = lane.stream.non_blocking || is_branch;
        streams.push(Some(handles::stream(&machine.driver, non_blocking, lane.stream.priority)?));
    }
    Ok(streams)
}

/// An event belongs to the GPU that it is recorded on.
fn create_events(
    program: &Program,
    machine: &Machine,
) -> Result<IndexVec<EventId, Owned<EventHandle>>, Error> {
    let mut homes = vec![None; program.events];
    for call in &program.calls {
        let Step::Record { lane, event } = call.step else { continue };
        let gpu = program.lanes[lane].stream.device;
        if *homes[event.index()].get_or_insert(gpu) != gpu {
            return Err(program
                .error(call.site, "CUDA cannot record one event on two GPUs")
                .into());
        }
    }
    let create = |home: Option<u32>| {
        machine.driver.bind(home.unwrap_or_default())?;
        handles::event(&machine.driver, false)
    };
    homes.into_iter().map(create).collect()
}
