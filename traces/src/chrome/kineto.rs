//! Reads the events of PyTorch's profiler. A GPU's events name no process, so their row stands in for
//! one until [`processes`](super::processes) has found it.

use std::collections::BTreeMap;

use lanecast_model::{Bytes, Direction, Gpu, Memory};
use serde::Deserialize;

use super::{
    event::{Arguments, Event},
    field::Field,
};
use crate::recording::{
    Activity, Holds, Pause, PauseKind, Recording, ScopeKind, SyncRecord, TracedGpu, TracedStream,
    What,
};

/// CUPTI's numbers for CUDA 13's `cudaMemcpyBatchAsync`, which PyTorch 2.11 calls `INVALID`.
const BATCH_COPY_IDS: [u64; 2] = [509, 510];

/// PyTorch's number for CUDA among the kinds of device.
const CUDA: u64 = 1;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 't")]
pub(super) struct DeviceProperties<'t> {
    id: Field<'t>,
    name: Field<'t>,
    compute_major: Field<'t>,
    compute_minor: Field<'t>,
    num_sms: Field<'t>,
    total_global_mem: Field<'t>,
    max_threads_per_multiprocessor: Field<'t>,
    regs_per_multiprocessor: Field<'t>,
    shared_mem_per_multiprocessor: Field<'t>,
}

pub(super) fn add(event: &Event, recording: &mut Recording) {
    let (name, arguments) = (&*event.name, event.arguments());
    let mut add_scope = |kind| recording.add_scope(kind, name, event.thread(), event.time());
    // Versions before PyTorch 1.13 capitalised the categories and had other names for some.
    match &*event.cat.to_ascii_lowercase() {
        "user_annotation" => add_scope(ScopeKind::Range),
        // Those versions call everything an operator, and mark their own ranges with a `#`.
        "cpu_op" | "operator" if name.contains('#') => add_scope(ScopeKind::Range),
        "cpu_op" | "operator" => add_scope(ScopeKind::Operator),
        "python_function" => add_scope(ScopeKind::Frame),
        "kernel" => add_kernel(event, recording),
        "gpu_memcpy" | "memcpy" => add_copy(event, recording),
        "gpu_memset" | "memset" => {
            add_activity(event, What::Memset { bytes: arguments.bytes.count() }, recording)
        }
        "cuda_runtime" | "cuda_driver" | "runtime" => add_call(event, recording),
        "cuda_sync" => add_sync(event, recording),
        "overhead" => add_pause(event, recording),
        "xpu_runtime" | "mtia_runtime" | "privateuse1_runtime" => recording.foreign_calls += 1,
        _ => {}
    }
}

pub(super) fn holds(recording: &Recording) -> Holds {
    let how = "Next time, record CPU and CUDA activity, with experimental_config=torch.profiler._ExperimentalConfig(enable_cuda_sync_events=True).";
    Holds { waits: true, folders: true, to_get_targets: recording.syncs.is_empty().then_some(how) }
}

/// With `profile_memory=True`, each allocation and release says how much is handed out in all.
pub(super) fn add_memory(event: &Event, recording: &mut Recording) {
    let Arguments { total_allocated, device_type, device_id, .. } = event.arguments();
    if let (Some(CUDA), Some(total)) = (device_type.number(), total_allocated.number()) {
        let most = recording
            .allocated
            .entry((event.process(), device_id.small().unwrap_or(0)))
            .or_default();
        *most = total.max(*most);
    }
}

fn add_kernel(event: &Event, recording: &mut Recording) {
    let product = |sides: &Field| {
        sides
            .list()
            .map_or(0, |sides| sides.into_iter().map(Field::count).fold(1, u64::saturating_mul))
    };
    let Arguments { grid, block, registers, shared_memory, .. } = event.arguments();
    let shape = [product(grid), product(block)];
    let kernel = recording.kernel(&event.name, shape, registers.count(), shared_memory.count());
    add_activity(event, kernel, recording);
}

/// The name is like `Memcpy HtoD (Pageable -> Device)`.
fn add_copy(event: &Event, recording: &mut Recording) {
    let (name, arguments) = (&event.name, event.arguments());
    let direction = match name.split_whitespace().nth(1).unwrap_or_default() {
        "HtoD" | "HtoA" => Direction::HostToDevice,
        "DtoH" | "AtoH" => Direction::DeviceToHost,
        "DtoD" | "PtoP" | "DtoA" | "AtoD" | "AtoA" => Direction::DeviceToDevice,
        _ => {
            return recording
                .note("copies within the host or of an unknown kind, left as host time");
        }
    };
    if name.contains("Managed") {
        recording.note("copies of managed memory, treated as pinned");
    }
    let memory = if name.contains("Pageable") { Memory::Pageable } else { Memory::Pinned };
    let mut ends =
        [arguments.to_device, arguments.from_device].into_iter().filter_map(Field::small);
    let peer =
        ends.find(|&end| direction == Direction::DeviceToDevice && end != device_of(arguments));
    let bytes = arguments.bytes.count();
    add_activity(event, What::Copy { direction, memory, bytes, peer, pieces: None }, recording);
}

fn add_activity(event: &Event, what: What, recording: &mut Recording) {
    let arguments = event.arguments();
    let id = arguments.stream.small().unwrap_or(0);
    recording.add_activity(Activity {
        time: event.time(),
        stream: TracedStream { process: event.process(), device: device_of(arguments), id },
        correlation: arguments.correlation.count(),
        what,
    });
}

fn add_call(event: &Event, recording: &mut Recording) {
    let Arguments { cbid, correlation, .. } = event.arguments();
    recording.foreign_calls += usize::from(event.name.starts_with("hip"));
    let is_batch = event.name == "INVALID" && BATCH_COPY_IDS.contains(&cbid.count());
    let function = if is_batch { "cudaMemcpyBatchAsync" } else { &*event.name };
    recording.add_call(
        function,
        event.thread(),
        event.time(),
        (event.process(), correlation.count()),
    );
}

fn add_sync(event: &Event, recording: &mut Recording) {
    let (process, arguments) = (event.process(), event.arguments());

    // Where there is no stream, the profiler writes -1, with or without its sign.
    let stream_named = |id: Field| {
        let id = id.small().filter(|&id| id != u32::MAX)?;
        Some(TracedStream { process, device: device_of(arguments), id })
    };
    let recorded = arguments.wait_on_cuda_event_record_corr_id.number().map(|call| (process, call));
    let record = SyncRecord {
        device: arguments.device.small(),
        stream: stream_named(arguments.stream),
        event: recorded.zip(stream_named(arguments.wait_on_stream)),
    };
    recording.syncs.insert((process, arguments.correlation.count()), record);
}

fn add_pause(event: &Event, recording: &mut Recording) {
    let name = &event.name;
    let kind = if name.contains("Loading") || name.contains("Compiler") {
        PauseKind::FirstUse(recording.names.add(name))
    } else if name.contains("Command Buffer Full") {
        PauseKind::FullQueue
    } else {
        PauseKind::Profiler
    };
    recording.pauses.push(Pause { thread: None, time: event.time(), kind });
}

fn device_of(arguments: &Arguments) -> u32 {
    arguments.device.small().or_else(|| arguments.in_device.small()).unwrap_or(0)
}

/// By their numbers.
pub(super) fn gpus(all: Option<Vec<DeviceProperties>>) -> BTreeMap<u32, TracedGpu> {
    (0..).zip(all.unwrap_or_default()).filter_map(|(position, gpu)| gpu.traced(position)).collect()
}

impl DeviceProperties<'_> {
    /// The GPU with its number, which is its `position` in the list unless it says otherwise.
    fn traced(&self, position: u32) -> Option<(u32, TracedGpu)> {
        let [major, minor] =
            [&self.compute_major, &self.compute_minor].map(|part| part.small().unwrap_or(0));
        let name = self.name.text().unwrap_or_default();
        let mut size = Gpu::of_compute_capability(&name, (major, minor), self.num_sms.small()?);
        size.memory = self.total_global_mem.number().map_or(size.memory, Bytes::new);
        size.threads_per_sm =
            self.max_threads_per_multiprocessor.small().unwrap_or(size.threads_per_sm);
        size.registers_per_sm =
            self.regs_per_multiprocessor.small().unwrap_or(size.registers_per_sm);
        size.shared_memory_per_sm = self
            .shared_mem_per_multiprocessor
            .number()
            .map_or(size.shared_memory_per_sm, Bytes::new);
        let gpu =
            TracedGpu { size, major_capability: major, copy_engines: None, peak_bandwidth: None };
        Some((self.id.small().unwrap_or(position), gpu))
    }
}
