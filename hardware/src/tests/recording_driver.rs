//! This driver runs nothing. It writes each call down, and panics on one that CUDA would refuse.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Mutex, MutexGuard},
    thread::{self, ThreadId},
};

use lanecast_model::{Arrangement, Bytes, Product};

use crate::{Device, Error, driver::*};

/// Above any address of the host's own memory.
const FIRST_ADDRESS: Address = 1 << 60;
/// A larger pinned block is not given real words, as the pools' contents mean nothing.
const LARGEST_KEPT: u64 = 8 << 20;

pub(super) struct RecordingDriver(Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    gpus: u32,
    /// Each call that goes to a stream or waits, with its GPU.
    pub(super) log: Vec<String>,
    pub(super) commands: Vec<Command>,
    pub(super) peers: BTreeSet<(u32, u32)>,
    /// With the GPU of each, and the length of memory.
    pub(super) live: BTreeMap<Resource, (u32, u64)>,
    pub(super) calls: u64,
    /// The call of this number fails, counted from 1.
    pub(super) failing_call: Option<u64>,
    pub(super) capturing: bool,
    /// Further fields of each GPU's description, in JSON.
    pub(super) properties: &'static str,
    functions: Vec<(u32, String)>,
    streams: HashMap<usize, String>,
    pinned: HashMap<Address, Vec<u32>>,
    bound: HashMap<ThreadId, u32>,
    handles: usize,
    clock: HashMap<usize, f64>,
}

impl RecordingDriver {
    pub(super) fn new(gpus: u32) -> Self {
        Self(Mutex::new(State { gpus, ..State::default() }))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn call(&self, call: &'static str) -> Result<MutexGuard<'_, State>, Error> {
        let mut state = self.state();
        state.calls += 1;
        if state.failing_call == Some(state.calls) {
            return Err(Error::Driver { call, cause: "a planted failure".into() });
        }
        Ok(state)
    }
}

impl State {
    fn gpu(&self) -> u32 {
        self.bound[&thread::current().id()]
    }

    fn create<Handle: Copy>(
        &mut self,
        handle: fn(usize) -> Handle,
        resource: fn(Handle) -> Resource,
    ) -> Handle {
        self.handles += 1;
        self.live.insert(resource(handle(self.handles)), (self.gpu(), 0));
        handle(self.handles)
    }

    fn assert_is_here(&self, resource: Resource) {
        assert_eq!(self.live[&resource].0, self.gpu(), "{resource:?} belongs to another GPU");
    }

    fn stream_name(&self, stream: StreamHandle) -> &str {
        if stream == StreamHandle::DEFAULT {
            return "default";
        }
        self.assert_is_here(Resource::Stream(stream));
        &self.streams[&stream.0]
    }

    /// Where a region lies. It must lie wholly within one block.
    fn place(&self, start: Address, bytes: u64) -> String {
        if start < FIRST_ADDRESS {
            return "pageable".into();
        }
        let holder = self.live.iter().find_map(|(resource, &(gpu, length))| match *resource {
            Resource::Memory(space, first) if first <= start && start + bytes <= first + length => {
                Some((space, gpu))
            }
            _ => None,
        });
        match holder.expect("the region is allocated") {
            (Space::Device, gpu) => format!("gpu{gpu}"),
            (Space::Pinned, _) => "pinned".into(),
        }
    }

    fn describe(&mut self, command: Command) -> String {
        match command {
            Command::Copy(Copying { kind, from, to, bytes, arrangement }) => {
                let [on_host, on_device] = extents(Bytes::new(bytes), arrangement).map(Bytes::get);
                let [source, target] = if kind == CopyKind::ToDevice {
                    [on_host, on_device]
                } else {
                    [on_device, on_host]
                };
                let copy = format!(
                    "copy {bytes} {} to {}, {kind:?}",
                    self.place(from, source),
                    self.place(to, target)
                );
                if arrangement == Arrangement::Contiguous {
                    copy
                } else {
                    format!("{copy} in {}", arrangement.parts())
                }
            }
            Command::Callback(time) => format!("callback of {time}"),
            Command::Free(start) => {
                self.live
                    .remove(&Resource::Memory(Space::Device, start))
                    .expect("it is freed once");
                "free".into()
            }
            Command::Fill { start, bytes, .. } => {
                format!("fill {bytes} {}", self.place(start, bytes))
            }
            Command::Launch(launch, arguments) => {
                let (gpu, name) = &self.functions[launch.function.0];
                assert_eq!(*gpu, self.gpu(), "{name} belongs to another GPU");
                if let Arguments::StandIn(
                    [_, read, read_words, written, written_words, device, words],
                ) = arguments
                {
                    assert_eq!(self.place(read, 16 * read_words), "pinned");
                    assert_eq!(self.place(written, 16 * written_words), "pinned");
                    assert_eq!(self.place(device, 16 * words), format!("gpu{gpu}"));
                }
                format!("{name} {}x{}", launch.blocks, launch.threads)
            }
            Command::Record(event) => {
                self.assert_is_here(Resource::Event(event));
                self.clock.insert(event.0, self.commands.len() as f64);
                "record".into()
            }
            Command::Wait(event) => format!("wait for gpu{}", self.live[&Resource::Event(event)].0),
            Command::Graph(graph) => {
                self.assert_is_here(Resource::Graph(graph));
                "graph".into()
            }
        }
    }
}

impl Driver for RecordingDriver {
    fn gpu_count(&self) -> u32 {
        self.state().gpus
    }

    fn open(&self, _: u32) -> Result<Device, Error> {
        let further = self.call("open")?.properties;
        let device = r#"{"name": "Recorder", "compute_capability": "9.0", "sms": 10,
            "max_threads_per_sm": 2048, "max_blocks_per_sm": 32, "shared_memory_per_sm": 102400,
            "registers_per_sm": 65536, "async_engines": 3, "memory": 1073741824"#;
        Ok(lanecast_model::Format::Json.parse(&format!("{device}{further}}}"))?)
    }

    fn bind(&self, gpu: u32) -> Result<(), Error> {
        self.call("bind")?.bound.insert(thread::current().id(), gpu);
        Ok(())
    }

    fn enable_peer_access(&self, gpu: u32, peer: u32) -> Result<(), Error> {
        let mut state = self.call("enable_peer_access")?;
        assert!(gpu == state.gpu() && state.peers.insert((gpu, peer)));
        Ok(())
    }

    fn free_memory(&self) -> Result<Bytes, Error> {
        self.call("free_memory").map(|_| Bytes::mib(64))
    }

    fn function(&self, gpu: u32, name: &str, _: Bytes) -> Result<FunctionHandle, Error> {
        let mut state = self.call("function")?;
        assert_eq!(gpu, state.gpu());
        state.functions.push((gpu, name.into()));
        Ok(FunctionHandle(state.functions.len() - 1))
    }

    fn allocate(&self, space: Space, bytes: u64) -> Result<Address, Error> {
        let mut state = self.call("allocate")?;
        state.handles += 1;
        let start = FIRST_ADDRESS + ((state.handles as u64) << 40);
        let gpu = state.gpu();
        state.live.insert(Resource::Memory(space, start), (gpu, bytes));
        state.log.push(format!("gpu{gpu}: allocate {bytes} {space:?}"));
        if space == Space::Pinned && bytes <= LARGEST_KEPT {
            state.pinned.insert(start, vec![0; bytes as usize / 4]);
        }
        Ok(start)
    }

    fn allocate_in(&self, stream: StreamHandle, bytes: u64) -> Result<Address, Error> {
        let start = self.allocate(Space::Device, bytes)?;
        let mut state = self.state();
        let line =
            state.log.pop().unwrap().replace(':', &format!(" {}:", state.stream_name(stream)));
        state.log.push(line);
        Ok(start)
    }

    fn register(&self, start: Address, bytes: u64) -> Result<(), Error> {
        let mut state = self.call("register")?;
        assert!(state.live.insert(Resource::Registration(start), (0, bytes)).is_none());
        state.log.push(format!("pin {bytes}"));
        Ok(())
    }

    fn visit_pinned(&self, start: Address, words: usize, visit: &mut dyn FnMut(&mut [u32])) {
        let mut state = self.state();
        assert_eq!(state.place(start, 4 * words as u64), "pinned");
        state.pinned.get_mut(&start).into_iter().for_each(|kept| visit(kept));
    }

    fn create_stream(&self, non_blocking: bool, priority: i32) -> Result<StreamHandle, Error> {
        let mut state = self.call("create_stream")?;
        let stream = state.create(StreamHandle, Resource::Stream);
        let name = format!("{}{priority}", if non_blocking { "free" } else { "blocking" });
        state.streams.insert(stream.0, name);
        Ok(stream)
    }

    fn create_event(&self, _: bool) -> Result<EventHandle, Error> {
        Ok(self.call("create_event")?.create(EventHandle, Resource::Event))
    }

    fn release(&self, resource: Resource) {
        let mut state = self.state();
        let (_, bytes) = state.live.remove(&resource).expect("it is released once");
        if bytes > 0 {
            state.log.push(format!("release {bytes}"));
        }
    }

    fn enqueue(&self, stream: StreamHandle, command: Command) -> Result<(), Error> {
        let mut state = self.call("enqueue")?;
        let what = state.describe(command);
        let captured = if state.capturing { "captured " } else { "" };
        let line = format!("{captured}gpu{} {}: {what}", state.gpu(), state.stream_name(stream));
        state.log.push(line);
        state.commands.push(command);
        Ok(())
    }

    fn multiply(&self, stream: StreamHandle, work: Multiplying) -> Result<(), Error> {
        let mut state = self.call("multiply")?;
        let Product { m, n, k, precision, .. } = work.product;
        let size = u64::from(precision.size());
        let regions = [
            (work.left, m * k * size),
            (work.right, k * n * size),
            (work.result, m * n * size),
            (work.workspace, WORKSPACE_BYTES),
        ];
        regions
            .into_iter()
            .for_each(|(start, bytes)| assert_eq!(state.place(start, bytes), "gpu0"));
        let line = format!("{}: multiply {m}x{n}x{k}", state.stream_name(stream));
        state.log.push(line);
        Ok(())
    }

    fn wait_for(&self, awaited: Awaited) -> Result<(), Error> {
        let mut state = self.call("wait_for")?;
        assert!(!state.capturing, "a wait would break the capture");
        let line = match awaited {
            Awaited::Stream(stream) => {
                format!("gpu{} {}: sync", state.gpu(), state.stream_name(stream))
            }
            Awaited::Event(event) => {
                format!("sync on gpu{}", state.live[&Resource::Event(event)].0)
            }
            Awaited::Gpu => format!("gpu{}: sync", state.gpu()),
        };
        state.log.push(line);
        Ok(())
    }

    /// Each command takes a microsecond.
    fn micros_between(&self, start: EventHandle, end: EventHandle) -> Result<f64, Error> {
        let state = self.call("micros_between")?;
        Ok(state.clock[&end.0] - state.clock[&start.0])
    }

    fn begin_capture(&self, _: StreamHandle) -> Result<(), Error> {
        self.call("begin_capture")?.capturing = true;
        Ok(())
    }

    fn end_capture(&self, _: StreamHandle) -> Result<GraphHandle, Error> {
        self.state().capturing = false;
        Ok(self.call("end_capture")?.create(GraphHandle, Resource::Graph))
    }
}
