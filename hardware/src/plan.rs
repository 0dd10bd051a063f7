//! Makes the streams, events and launches before the clock starts.

use index_vec::IndexVec;
use lanecast_model::{
    Arrangement, Bytes, Call, CallId, DeviceOp, Direction, EventId, GraphId, Lane, LaneId, Program,
    Step, StreamId, Time, Transfer,
};

use crate::{
    buffers::Buffers,
    device::Device,
    driver::{CopyKind, EventHandle, GraphHandle, StreamHandle},
    error::Error,
    handles::{self, Owned},
    machine::Machine,
    streams::{Settings, SharedStream},
    workload::{Prepared, Workload},
};

/// Work for a stream that lacks only its memory.
#[derive(Clone, Copy)]
pub(crate) enum Ready<'s> {
    Copy(CopyKind, &'s Transfer),
    Kernel(Prepared<'s>),
    Fill(Bytes),
    Callback(Time),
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
    pub(crate) buffers: Buffers,
    events: IndexVec<EventId, Owned<EventHandle>>,
    /// None for the legacy default stream.
    streams: IndexVec<LaneId, Option<SharedStream>>,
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
            streams: provide_streams(program, machine)?,
            buffers: Buffers::of(program, &machine.driver)?,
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
    work: &'s DeviceOp,
    gpu: u32,
    machine: &Machine,
    workload: &dyn Workload,
) -> Result<Ready<'s>, Error> {
    Ok(match work {
        DeviceOp::Copy(copy) => {
            if let Arrangement::Batched(_) = copy.arrangement {
                check_batch(copy, &machine.devices[gpu as usize])?;
            }
            let kind = match (copy.direction, copy.to_device) {
                (Direction::HostToDevice, _) => CopyKind::ToDevice,
                (Direction::DeviceToHost, _) => CopyKind::ToHost,
                (_, Some(to_gpu)) if to_gpu != gpu => CopyKind::Peer { from_gpu: gpu, to_gpu },
                (_, _) => CopyKind::WithinDevice,
            };
            Ready::Copy(kind, copy)
        }
        DeviceOp::Collective(_) => unreachable!("a stand-in has taken its place"),
        DeviceOp::Kernel(kernel) => {
            machine.driver.bind(gpu)?;
            Ready::Kernel(workload.prepare(machine, gpu, kernel)?)
        }
        DeviceOp::Memset(memset) => Ready::Fill(memset.bytes),
        DeviceOp::Callback(callback) => Ready::Callback(callback.time),
        // Only a callback holds a stream and takes no part of the GPU.
        DeviceOp::Unexplained(held) => Ready::Callback(held.time),
    })
}

fn check_batch(copy: &Transfer, device: &Device) -> Result<(), lanecast_model::Error> {
    let refusal = if !device.has_batched_copies() {
        let version = device.driver_api.unwrap_or_default();
        format!(
            "a batched copy needs driver 570 (CUDA 12.8) or later, and this one is for CUDA {}.{}; \
             update it, or write the pieces as copies of their own",
            version / 1000,
            version % 1000 / 10
        )
    } else if copy.stream == StreamId::DEFAULT {
        "CUDA takes no batched copy in the legacy default stream; give it a `stream`".into()
    } else {
        return Ok(());
    };
    Err(lanecast_model::Error::new(refusal))
}

fn provide_streams(
    program: &Program,
    machine: &Machine,
) -> Result<IndexVec<LaneId, Option<SharedStream>>, Error> {
    let settings = |&Lane { stream, launched_into }: &Lane| {
        let is_branch = launched_into.is_some();
        (stream.id != StreamId::DEFAULT || is_branch).then_some(Settings {
            gpu: stream.device,
            non_blocking: stream.non_blocking || is_branch,
            priority: stream.priority,
        })
    };
    let wanted = program.lanes.iter().filter_map(settings);
    let mut streams = machine.streams.provide(&machine.driver, wanted)?.into_iter();
    Ok(program.lanes.iter().map(|lane| settings(lane).and_then(|_| streams.next())).collect())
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
