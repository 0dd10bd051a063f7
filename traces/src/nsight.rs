//! Reads the SQLite database that `nsys export` writes.

mod export;

use std::{collections::HashMap, path::Path};

use lanecast_model::{Bandwidth, Bytes, Direction, Gpu, Memory};

use self::export::{Export, Row};
use crate::{
    Error,
    recording::{
        Holds, MemoryRecord, Pause, PauseKind, Recording, ScopeKind, StreamFlags, SyncRecord,
        TracedGpu, TracedStream, What,
    },
};

// CUPTI's numbers for kinds of memory, of stream and of overhead.
const PAGEABLE: i64 = 0;
const MANAGED: [i64; 2] = [4, 6];
const NON_BLOCKING: i64 = 2;
const NULL_STREAM: i64 = 3;
const COMPILER: i64 = 2;
const MODULE_LOADING: i64 = 6;
const FUNCTION_LOADING: i64 = 7;
const FULL_QUEUE: i64 = 8;
/// What PyTorch's `emit_nvtx` puts after an operator's name.
const OPERATOR_DETAILS: [&str; 3] = [", seq = ", ", op_id = ", ", sizes = "];

pub(crate) fn read(path: &Path) -> Result<Recording, Error> {
    let export = Export::open(path)?;
    let mut recording = Recording::default();
    for read_part in [kernels, copies, calls, pauses, ranges, syncs, streams, gpus] {
        read_part(&export, &mut recording)?;
        recording.check_size(0)?;
    }
    recording.put_in_order();
    let how = "Next time, record with `nsys profile --trace=cuda --cuda-event-trace=true`.";
    let lacks_events = recording.syncs.values().all(|sync| sync.event.is_none());
    recording.holds =
        Holds { waits: true, folders: true, to_get_targets: lacks_events.then_some(how) };
    Ok(recording)
}

fn kernels(export: &Export, recording: &mut Recording) -> Result<(), Error> {
    export.each("CUPTI_ACTIVITY_KIND_KERNEL", |row| {
        let product = |sides: [&str; 3]| {
            sides.map(|side| row.count(side)).into_iter().fold(1, u64::saturating_mul)
        };
        let shape = [product(["gridX", "gridY", "gridZ"]), product(["blockX", "blockY", "blockZ"])];
        let shared =
            row.count("staticSharedMemory").saturating_add(row.count("dynamicSharedMemory"));
        let name = export.string(row, "demangledName").or_else(|| export.string(row, "shortName"));
        let kernel = recording.kernel(
            name.unwrap_or("kernel"),
            shape,
            row.count("registersPerThread"),
            shared,
        );
        recording.add_activity(row.activity(kernel));
    })?;
    export.each("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", |row| {
        recording.note(
            "graphs traced as a whole, treated as one kernel (record with --cuda-graph-trace=node)",
        );
        let kernel = recording.kernel("graph", [0, 0], 0, 0);
        recording.add_activity(row.activity(kernel));
    })
}

fn copies(export: &Export, recording: &mut Recording) -> Result<(), Error> {
    export.each("CUPTI_ACTIVITY_KIND_MEMSET", |row| {
        recording.add_activity(row.activity(What::Memset { bytes: row.count("bytes") }));
    })?;
    export.each("CUPTI_ACTIVITY_KIND_MEMCPY", |row| {
        let (direction, host_side) = match row.int("copyKind") {
            1 | 3 => (Direction::HostToDevice, row.optional("srcKind")),
            2 | 4 => (Direction::DeviceToHost, row.optional("dstKind")),
            5..=8 | 10 => (Direction::DeviceToDevice, None),
            11..=13 => {
                return recording
                    .note("migrations of managed memory, left within the kernels' times");
            }
            _ => {
                return recording
                    .note("copies within the host or of an unknown kind, left as host time");
            }
        };
        if ["srcKind", "dstKind"].iter().any(|side| MANAGED.contains(&row.int(side))) {
            recording.note("copies of managed memory, treated as pinned");
        }
        let mut ends =
            ["dstDeviceId", "srcDeviceId"].into_iter().filter_map(|end| row.optional(end));
        let peer =
            ends.find(|&end| direction == Direction::DeviceToDevice && end != row.int("deviceId"));
        recording.add_activity(row.activity(What::Copy {
            direction,
            memory: if host_side == Some(PAGEABLE) { Memory::Pageable } else { Memory::Pinned },
            bytes: row.count("bytes"),
            peer: peer.map(|gpu| gpu as u32),
            pieces: row.optional("copyCount").and_then(|count| count.try_into().ok()),
        }));
    })
}

fn calls(export: &Export, recording: &mut Recording) -> Result<(), Error> {
    export.each("CUPTI_ACTIVITY_KIND_RUNTIME", |row| {
        let function = export.string(row, "nameId").unwrap_or_default();
        recording.add_call(function, row.thread(), row.time(), row.correlation());
    })?;
    export.each("CUDA_GPU_MEMORY_USAGE_EVENTS", |row| {
        let record = MemoryRecord {
            device: row.count("deviceId") as u32,
            address: row.int("address"),
            bytes: row.count("bytes"),
        };
        recording.memory.insert(row.correlation(), record);
    })
}

fn pauses(export: &Export, recording: &mut Recording) -> Result<(), Error> {
    let mut add = |row: &Row| {
        let mut first_use = |name| PauseKind::FirstUse(recording.names.add(name));
        let kind = match row.int("overheadType") {
            COMPILER => first_use("Driver Compiler"),
            MODULE_LOADING => first_use("Module Loading"),
            FUNCTION_LOADING => first_use("Lazy Function Loading"),
            FULL_QUEUE => PauseKind::FullQueue,
            _ => PauseKind::Profiler,
        };
        recording.pauses.push(Pause { thread: Some(row.thread()), time: row.time(), kind });
    };
    export.each("CUPTI_ACTIVITY_KIND_OVERHEAD", &mut add)?;
    export.each("PROFILER_OVERHEAD", add)
}

fn ranges(export: &Export, recording: &mut Recording) -> Result<(), Error> {
    export.each("NVTX_EVENTS", |row| {
        if row.optional("end").is_none() {
            return;
        }
        let text = export.string(row, "textId").unwrap_or_else(|| row.text("text"));
        let (kind, name) = match OPERATOR_DETAILS.iter().filter_map(|start| text.find(start)).min()
        {
            Some(end) if text[..end].contains("::") => (ScopeKind::Operator, &text[..end]),
            Some(end) => (ScopeKind::Range, &text[..end]),
            None => (ScopeKind::Range, text),
        };
        recording.add_scope(kind, name, row.thread(), row.time());
    })
}

fn syncs(export: &Export, recording: &mut Recording) -> Result<(), Error> {
    // An event's handle is used again and again. Newer versions number each record of it.
    let key = |row: &Row| match row
        .optional("eventSyncId")
        .filter(|&id| id > 0 && id != i64::from(u32::MAX))
    {
        Some(record) => (row.process(), None, Some(record)),
        None => (row.process(), Some(row.int("eventId")), None),
    };
    let mut records: HashMap<_, Vec<(u64, TracedStream)>> = HashMap::new();
    export.each("CUPTI_ACTIVITY_KIND_CUDA_EVENT", |row| {
        records.entry(key(row)).or_default().push((row.count("correlationId"), row.stream()));
    })?;
    records.values_mut().for_each(|records| records.sort_unstable());
    export.each("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", |row| {
        let (process, call) = row.correlation();
        let latest = records
            .get(&key(row))
            .and_then(|all| all[..all.partition_point(|&(record, _)| record < call)].last());
        let record = SyncRecord {
            device: row.optional("deviceId").map(|gpu| gpu as u32),
            stream: Some(row.stream()).filter(|stream| stream.id != u32::MAX),
            event: latest.map(|&(record, stream)| ((process, record), stream)),
        };
        recording.syncs.insert((process, call), record);
    })
}

fn streams(export: &Export, recording: &mut Recording) -> Result<(), Error> {
    let stream = |row: &Row, column| (row.int("processId") as u32, row.int(column) as u32);
    export.each("TARGET_INFO_CUDA_STREAM", |row| {
        // A negative priority is stored without its sign.
        let (priority, flag) = (row.int("priority") as i32, row.int("flag"));
        let flags = StreamFlags { priority, blocking: flag != NON_BLOCKING };
        recording.flags.insert(stream(row, "streamId"), flags);
        if flag == NULL_STREAM {
            recording.default_streams.push(stream(row, "streamId"));
        }
    })?;
    export.each("TARGET_INFO_CUDA_CONTEXT_INFO", |row| {
        recording.default_streams.push(stream(row, "nullStreamId"));
    })
}

/// CUDA numbers the GPUs that a process can see in an order of its own.
fn gpus(export: &Export, recording: &mut Recording) -> Result<(), Error> {
    export.each("TARGET_INFO_GPU", |row| {
        recording.gpus.extend(gpu(row).map(|gpu| (row.int("id") as u32, gpu)))
    })?;
    let mut installed = HashMap::new();
    export.each("TARGET_INFO_CUDA_DEVICE", |row| {
        let seen_as = (row.int("pid") as u32, row.int("cudaId") as u32);
        installed.extend(row.optional("gpuId").map(|gpu| (seen_as, gpu as u32)));
    })?;
    let identity = |process, device| installed.get(&(process, device)).copied().unwrap_or(device);
    recording.number_gpus(identity, |gpu| gpu);
    Ok(())
}

fn gpu(row: &Row) -> Option<TracedGpu> {
    let given = |column| Some(row.count(column)).filter(|&value| value > 0);
    let small = |column| given(column).and_then(|value| u32::try_from(value).ok());
    let major_capability = small("computeMajor").unwrap_or(0);
    let capability = (major_capability, small("computeMinor").unwrap_or(0));
    let mut size = Gpu::of_compute_capability(row.text("name"), capability, small("smCount")?);
    size.threads_per_block = small("maxThreadsPerBlock").unwrap_or(size.threads_per_block);
    size.threads_per_sm =
        small("maxWarpsPerSm").map_or(size.threads_per_sm, |warps| warps.saturating_mul(32));
    size.blocks_per_sm = small("maxBlocksPerSm").unwrap_or(size.blocks_per_sm);
    size.registers_per_sm = small("maxRegistersPerSm").unwrap_or(size.registers_per_sm);
    size.shared_memory_per_sm =
        given("maxShmemPerSm").map_or(size.shared_memory_per_sm, Bytes::new);
    size.memory = given("totalMemory").map_or(size.memory, Bytes::new);
    Some(TracedGpu {
        size,
        major_capability,
        copy_engines: small("asyncEngines"),
        peak_bandwidth: given("memoryBandwidth")
            .map(|rate| Bandwidth::from_bytes_per_second(rate as f64)),
    })
}
