//! Reads the SQLite database that `nsys export` writes.
//!
//! Tables without rows are left out of an export, and columns come and go between versions.

use std::{collections::HashMap, ops::Range, path::Path};

use lanecast_model::{Bandwidth, Bytes, Direction, Gpu, Memory};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::{
    Error,
    recording::{
        Activity, ApiCall, CallKind, Recording, StreamFlags, SyncRecord, TracedStream, What,
        interval,
    },
};

const HOW_TO_RECORD_SYNCS: &str = "record with `nsys profile --trace=cuda --cuda-event-trace=true`";
/// CUPTI's numbers for a kind of memory and for a stream's flags.
const PAGEABLE: i64 = 0;
const MANAGED: [i64; 2] = [4, 6];
const NON_BLOCKING: i64 = 2;
/// Kinds of overhead that a run without the profiler has too: compiling and loading modules.
const OWN_OVERHEADS: [i64; 3] = [2, 6, 7];

pub(crate) fn read(path: &Path, range: Option<&str>) -> Result<Recording, Error> {
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut export = Export { database, strings: HashMap::new() };
    let mut strings = HashMap::new();
    if !export.each("StringIds", |row| {
        drop(strings.insert(row.int("id"), row.text("value").to_owned()))
    })? {
        return Err(Error::Foreign("the database has no table `StringIds`".into()));
    }
    export.strings = strings;
    let mut recording = Recording::default();
    recording.how_to_record_syncs = HOW_TO_RECORD_SYNCS;
    export.activities(&mut recording)?;
    export.calls(&mut recording, range)?;
    export.syncs(&mut recording)?;
    export.machine(&mut recording)?;
    recording.check_size()?;
    Ok(recording)
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt) => Self::CutShort,
            _ => Self::Foreign(error.to_string()),
        }
    }
}

struct Export {
    database: Connection,
    strings: HashMap<i64, String>,
}

/// A row whose missing and null columns read as nothing.
struct Row<'r> {
    row: &'r rusqlite::Row<'r>,
    columns: &'r HashMap<String, usize>,
}

impl Row<'_> {
    fn optional(&self, column: &str) -> Option<i64> {
        self.row.get(*self.columns.get(column)?).ok()
    }

    fn int(&self, column: &str) -> i64 {
        self.optional(column).unwrap_or(0)
    }

    fn count(&self, column: &str) -> u64 {
        self.int(column).max(0) as u64
    }

    fn text(&self, column: &str) -> &str {
        self.columns
            .get(column)
            .and_then(|&index| self.row.get_ref(index).ok()?.as_str().ok())
            .unwrap_or_default()
    }

    fn time(&self) -> Range<i64> {
        interval(self.int("start"), self.int("end").saturating_sub(self.int("start")))
    }

    /// A global identifier holds the process in bits 24 to 47, above the thread.
    fn process(&self) -> u32 {
        (self.optional("globalPid").unwrap_or_else(|| self.int("globalTid")) >> 24) as u32
            & 0xff_ffff
    }

    fn stream(&self) -> TracedStream {
        TracedStream {
            process: self.process(),
            device: self.int("deviceId") as u32,
            id: self.int("streamId") as u32,
        }
    }

    fn activity(&self, what: What) -> Activity {
        Activity {
            time: self.time(),
            stream: self.stream(),
            correlation: self.count("correlationId"),
            what,
        }
    }
}

impl Export {
    /// Visits each row of `table`. Returns whether the table exists.
    fn each(&self, table: &'static str, mut visit: impl FnMut(&Row)) -> Result<bool, Error> {
        if !self.database.table_exists(None, table)? {
            return Ok(false);
        }
        let mut query = self.database.prepare(&format!("SELECT * FROM {table}"))?;
        let columns = query.column_names().map(String::from).zip(0..).collect();
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            visit(&Row { row, columns: &columns });
        }
        Ok(true)
    }

    fn string(&self, row: &Row, column: &str) -> &str {
        row.optional(column).and_then(|id| self.strings.get(&id)).map_or("", String::as_str)
    }

    fn activities(&self, recording: &mut Recording) -> Result<(), Error> {
        self.each("CUPTI_ACTIVITY_KIND_KERNEL", |row| {
            let product = |sides: [&str; 3]| {
                sides.map(|side| row.count(side)).into_iter().fold(1, u64::saturating_mul)
            };
            let shape =
                [product(["gridX", "gridY", "gridZ"]), product(["blockX", "blockY", "blockZ"])];
            let shared_memory =
                row.count("staticSharedMemory").saturating_add(row.count("dynamicSharedMemory"));
            let kernel = recording.kernel(
                self.string(row, "shortName"),
                shape,
                row.count("registersPerThread"),
                shared_memory,
            );
            recording.activities.push(row.activity(kernel));
        })?;
        self.each("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", |row| {
            recording.note("graphs traced as a whole, treated as one kernel (record with --cuda-graph-trace=node)");
            let kernel = recording.kernel("graph", [0, 0], 0, 0);
            recording.activities.push(row.activity(kernel));
        })?;
        self.each("CUPTI_ACTIVITY_KIND_MEMSET", |row| {
            recording.activities.push(row.activity(What::Memset { bytes: row.count("bytes") }));
        })?;
        self.each("CUPTI_ACTIVITY_KIND_MEMCPY", |row| {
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
            let memory =
                if host_side == Some(PAGEABLE) { Memory::Pageable } else { Memory::Pinned };
            let destination = row.optional("dstDeviceId").map(|gpu| gpu as u32);
            let to_device = if direction == Direction::DeviceToDevice { destination } else { None };
            recording.activities.push(row.activity(What::Copy {
                direction,
                memory,
                bytes: row.count("bytes"),
                to_device,
            }));
        })?;
        Ok(())
    }

    fn calls(&self, recording: &mut Recording, range: Option<&str>) -> Result<(), Error> {
        self.each("CUPTI_ACTIVITY_KIND_RUNTIME", |row| {
            let thread = row.count("globalTid");
            let correlation = (row.process(), row.count("correlationId"));
            let kind = CallKind::of(self.string(row, "nameId"));
            recording.calls.extend(kind.map(|kind| ApiCall {
                time: row.time(),
                thread,
                correlation,
                kind,
            }));
        })?;
        for table in ["CUPTI_ACTIVITY_KIND_OVERHEAD", "PROFILER_OVERHEAD"] {
            self.each(table, |row| {
                if !OWN_OVERHEADS.contains(&row.int("overheadType")) {
                    recording.stalls.push((Some(row.count("globalTid")), row.time()));
                }
            })?;
        }
        if range.is_some() {
            self.each("NVTX_EVENTS", |row| {
                let name = Some(row.text("text"))
                    .filter(|text| !text.is_empty())
                    .unwrap_or_else(|| self.string(row, "textId"));
                if row.optional("end").is_some() {
                    recording.add_range(name, row.time(), range);
                }
            })?;
        }
        Ok(())
    }

    fn syncs(&self, recording: &mut Recording) -> Result<(), Error> {
        let key = |row: &Row| (row.process(), row.int("eventId"));
        let mut records: HashMap<_, Vec<(u64, TracedStream)>> = HashMap::new();
        self.each("CUPTI_ACTIVITY_KIND_CUDA_EVENT", |row| {
            records.entry(key(row)).or_default().push((row.count("correlationId"), row.stream()));
        })?;
        records.values_mut().for_each(|records| records.sort_unstable());
        self.each("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", |row| {
            // Correlation numbers rise with each call, so this finds the latest record before it.
            let call = row.count("correlationId");
            let earlier = records
                .get(&key(row))
                .and_then(|all| all[..all.partition_point(|&(record, _)| record < call)].last());
            let event = earlier.map(|&(record, stream)| ((row.process(), record), stream));
            let stream = Some(row.stream()).filter(|stream| stream.id != u32::MAX);
            recording.syncs.insert((row.process(), call), SyncRecord { stream, event });
        })?;
        Ok(())
    }

    fn machine(&self, recording: &mut Recording) -> Result<(), Error> {
        self.each("TARGET_INFO_CUDA_STREAM", |row| {
            // A negative priority is stored without its sign.
            let flags = StreamFlags {
                priority: row.int("priority") as i32,
                blocking: row.int("flag") != NON_BLOCKING,
            };
            recording
                .flags
                .insert((row.int("processId") as u32, row.int("streamId") as u32), flags);
        })?;
        self.each("TARGET_INFO_GPU", |row| {
            let major = row.int("computeMajor") as u32;
            let small = |column| row.count(column) as u32;
            let capability = (major, small("computeMinor"));
            let mut gpu =
                Gpu::of_compute_capability(row.text("name"), capability, small("smCount"));
            gpu.threads_per_sm = small("maxWarpsPerSm").saturating_mul(32);
            gpu.blocks_per_sm = small("maxBlocksPerSm");
            gpu.registers_per_sm = small("maxRegistersPerSm");
            gpu.shared_memory_per_sm = Bytes::new(row.count("maxShmemPerSm"));
            gpu.memory = Bytes::new(row.count("totalMemory"));
            gpu.memory_bandwidth =
                Bandwidth::from_bytes_per_second(row.count("memoryBandwidth") as f64);
            if gpu.sms > 0 {
                recording.gpu.get_or_insert((gpu, major));
            }
        })?;
        Ok(())
    }
}
