//! Reads the events of PyTorch's profiler. A GPU's events name no process, so their row stands in for
//! one until [`processes`](super::processes) has found it.

use lanecast_model::{Bytes, Direction, Gpu, Memory};
use serde::Deserialize;
use serde_json::Value;

use super::event::{Arguments, Event, count, number, small};
use crate::recording::{
    Activity, Holds, Pause, PauseKind, Recording, ScopeKind, SyncRecord, TracedGpu, TracedStream,
    What,
};

/// CUPTI's numbers for CUDA 13's `cudaMemcpyBatchAsync`, which PyTorch 2.11 calls `INVALID`.
const BATCH_COPY_IDS: [u64; 2] = [509, 510];

/// PyTorch's number for CUDA among the kinds of device.
const CUDA: u64 = 1;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DeviceProperties {
    id: Value,
    name: Value,
    compute_major: Value,
    compute_minor: Value,
    num_sms: Value,
    total_global_mem: Value,
    max_threads_per_multiprocessor: Value,
    regs_per_multiprocessor: Value,
    shared_mem_per_multiprocessor: Value,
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
            add_activity(event, What::Memset { bytes: count(&arguments.bytes) }, recording)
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
    if let (Some(CUDA), Some(total)) = (number(device_type), number(total_allocated)) {
        let most = recording
            .allocated
            .entry((event.process(), small(device_id).unwrap_or(0)))
            .or_default();
        *most = total.max(*most);
    }
}

fn add_kernel(event: &Event, recording: &mut Recording) {
    let product = |sides: &Value| {
        let sides = sides.as_array().map(|sides| sides.iter().map(count));
        sides.map_or(0, |sides| sides.fold(1, u64::saturating_mul))
    };
    let Arguments { grid, block, registers, shared_memory, .. } = event.arguments();
    let shape = [product(grid), product(block)];
    let kernel = recording.kernel(&event.name, shape, count(registers), count(shared_memory));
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
    let mut ends = [&arguments.to_device, &arguments.from_device].into_iter().filter_map(small);
    let peer =
        ends.find(|&end| direction == Direction::DeviceToDevice && end != device_of(arguments));
    let bytes = count(&arguments.bytes);
    add_activity(event, What::Copy { direction, memory, bytes, peer, pieces: None }, recording);
}

fn add_activity(event: &Event, what: What, recording: &mut Recording) {
    let arguments = event.arguments();
    let id = small(&arguments.stream).unwrap_or(0);
    recording.add_activity(Activity {
        time: event.time(),
        stream: TracedStream { process: event.process(), device: device_of(arguments), id },
        correlation: count(&arguments.correlation),
        what,
    });
}

fn add_call(event: &Event, recording: &mut Recording) {
    let Arguments { cbid, correlation, .. } = event.arguments();
    recording.foreign_calls += usize::from(event.name.starts_with("hip"));
    let is_batch = event.name == "INVALID" && BATCH_COPY_IDS.contains(&count(cbid));
    let function = if is_batch { "cudaMemcpyBatchAsync" } else { &event.name };
    recording.add_call(
        function,
        event.thread(),
        event.time(),
        (event.process(), count(correlation)),
    );
}

fn add_sync(event: &Event, recording: &mut Recording) {
    let (process, arguments) = (event.process(), event.arguments());

    // Where there is no stream, the profiler writes -1, with or without its sign.
    let stream_named = |id: &Value| {
        let id = small(id).filter(|&id| id != u32::MAX)?;
        Some(TracedStream { process, device: device_of(arguments), id })
    };
    let recorded = number(&arguments.wait_on_cuda_event_record_corr_id).map(|call| (process, call));
    let record = SyncRecord {
        device: small(&arguments.device),
        stream: stream_named(&arguments.stream),
        event: recorded.zip(stream_named(&arguments.wait_on_stream)),
    };
    recording.syncs.insert((process, count(&arguments.correlation)), record);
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
    small(&arguments.device).or_else(|| small(&arguments.in_device)).unwrap_or(0)
}

impl DeviceProperties {
    /// The GPU with its number, which is its `position` in the list unless it says otherwise.
    pub(super) fn traced(&self, position: u32) -> Option<(u32, TracedGpu)> {
        let [major, minor] =
            [&self.compute_major, &self.compute_minor].map(|part| small(part).unwrap_or(0));
        let name = self.name.as_str().unwrap_or_default();
        let mut size = Gpu::of_compute_capability(name, (major, minor), small(&self.num_sms)?);
        size.memory = number(&self.total_global_mem).map_or(size.memory, Bytes::new);
        size.threads_per_sm =
            small(&self.max_threads_per_multiprocessor).unwrap_or(size.threads_per_sm);
        size.registers_per_sm =
            small(&self.regs_per_multiprocessor).unwrap_or(size.registers_per_sm);
        size.shared_memory_per_sm = number(&self.shared_mem_per_multiprocessor)
            .map_or(size.shared_memory_per_sm, Bytes::new);
        let gpu =
            TracedGpu { size, major_capability: major, copy_engines: None, peak_bandwidth: None };
        Some((small(&self.id).unwrap_or(position), gpu))
    }
}
