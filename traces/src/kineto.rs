//! Reads the JSON that the PyTorch profiler writes, one event at a time.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::Read,
    ops::Range,
};

use lanecast_model::{Bytes, Direction, Gpu, Memory};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use crate::{
    Error,
    recording::{Activity, ApiCall, CallKind, Recording, SyncRecord, TracedStream, What, interval},
};

const HOW_TO_RECORD_SYNCS: &str = "record CPU and CUDA activity, with \
    experimental_config=torch.profiler._ExperimentalConfig(enable_cuda_sync_events=True)";

pub(crate) fn read(text: impl Read, range: Option<&str>) -> Result<Recording, Error> {
    let mut reader =
        Reader { recording: Recording::default(), range, has_events: false, failure: None };
    reader.recording.how_to_record_syncs = HOW_TO_RECORD_SYNCS;
    let mut json = serde_json::Deserializer::from_reader(text);
    let outcome = (&mut reader).deserialize(&mut json).and_then(|()| json.end());
    match (reader.failure, outcome) {
        (Some(failure), _) => Err(failure),
        (_, Err(error))
            if error.is_eof()
                || error.io_error_kind() == Some(std::io::ErrorKind::UnexpectedEof) =>
        {
            Err(Error::CutShort)
        }
        (_, Err(error)) => Err(Error::Foreign(error.to_string())),
        _ if !reader.has_events => Err(Error::Foreign("it has no `traceEvents`".into())),
        _ => Ok(reader.recording),
    }
}

/// Fields are loosely typed, since their types differ between categories and between versions.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    ph: String,
    cat: String,
    name: String,
    tid: Value,
    ts: Value,
    dur: Value,
    args: Option<Arguments>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    correlation: Value,
    device: Value,
    stream: Value,
    bytes: Value,
    grid: Value,
    block: Value,
    #[serde(rename = "registers per thread")]
    registers: Value,
    #[serde(rename = "shared memory")]
    shared_memory: Value,
    #[serde(rename = "inDevice")]
    in_device: Value,
    #[serde(rename = "toDevice")]
    to_device: Value,
    wait_on_stream: Value,
    wait_on_cuda_event_record_corr_id: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeviceProperties {
    #[serde(default)]
    name: String,
    #[serde(default)]
    compute_major: u32,
    #[serde(default)]
    compute_minor: u32,
    num_sms: Option<u32>,
    total_global_mem: Option<u64>,
    max_threads_per_multiprocessor: Option<u32>,
    regs_per_multiprocessor: Option<u32>,
    shared_mem_per_multiprocessor: Option<u64>,
}

struct Reader<'r> {
    recording: Recording,
    range: Option<&'r str>,
    has_events: bool,
    failure: Option<Error>,
}

impl Reader<'_> {
    fn add(&mut self, event: Event) {
        let nanos = |micros: &Value| (micros.as_f64().unwrap_or(0.0) * 1e3).round() as i64;
        let time = interval(nanos(&event.ts), nanos(&event.dur));
        let arguments = event.args.unwrap_or_default();
        // Versions before PyTorch 1.13 capitalised the categories and had other names for some.
        match &*event.cat.to_ascii_lowercase() {
            "kernel" => {
                let product = |sides: &Value| {
                    let sides = sides.as_array().map(|sides| sides.iter().map(count));
                    sides.map_or(0, |sides| sides.fold(1, u64::saturating_mul))
                };
                let shape = [product(&arguments.grid), product(&arguments.block)];
                let kernel = self.recording.kernel(
                    &event.name,
                    shape,
                    count(&arguments.registers),
                    count(&arguments.shared_memory),
                );
                self.add_activity(time, &arguments, kernel);
            }
            "gpu_memcpy" | "memcpy" => self.add_copy(time, &event.name, &arguments),
            "gpu_memset" | "memset" => {
                self.add_activity(time, &arguments, What::Memset { bytes: count(&arguments.bytes) })
            }
            "cuda_runtime" | "cuda_driver" | "runtime" => {
                self.recording.foreign_calls += usize::from(event.name.starts_with("hip"));
                if event.name.contains("Managed") || event.name.contains("MemPrefetch") {
                    self.recording
                        .note("calls for managed memory, whose migrations are not modelled");
                }
                let thread = BuildHasherDefault::<DefaultHasher>::default().hash_one(&event.tid);
                let correlation = (0, count(&arguments.correlation));
                self.recording.calls.extend(CallKind::of(&event.name).map(|kind| ApiCall {
                    time,
                    thread,
                    correlation,
                    kind,
                }));
            }
            "cuda_sync" => {
                let recorded =
                    arguments.wait_on_cuda_event_record_corr_id.as_u64().map(|call| (0, call));
                let event = recorded.zip(arguments.stream_named(&arguments.wait_on_stream));
                let record =
                    SyncRecord { stream: arguments.stream_named(&arguments.stream), event };
                self.recording.syncs.insert((0, count(&arguments.correlation)), record);
            }
            // Loading modules is the program's own time, and a run without the profiler has it too.
            "overhead" if !event.name.contains("Loading") => {
                self.recording.stalls.push((None, time))
            }
            "user_annotation" | "cpu_op" | "operator"
                if event.cat == "user_annotation" || event.name.starts_with("ProfilerStep") =>
            {
                self.recording.add_range(&event.name, time, self.range);
            }
            "xpu_runtime" | "mtia_runtime" | "privateuse1_runtime" => {
                self.recording.foreign_calls += 1
            }
            _ => {}
        }
    }

    /// The name is like `Memcpy HtoD (Pageable -> Device)`.
    fn add_copy(&mut self, time: Range<i64>, name: &str, arguments: &Arguments) {
        let direction = match name.split_whitespace().nth(1).unwrap_or_default() {
            "HtoD" | "HtoA" => Direction::HostToDevice,
            "DtoH" | "AtoH" => Direction::DeviceToHost,
            "DtoD" | "PtoP" | "DtoA" | "AtoD" | "AtoA" => Direction::DeviceToDevice,
            _ => {
                return self
                    .recording
                    .note("copies within the host or of an unknown kind, left as host time");
            }
        };
        if name.contains("Managed") {
            self.recording.note("copies of managed memory, treated as pinned");
        }
        let memory = if name.contains("Pageable") { Memory::Pageable } else { Memory::Pinned };
        let to_device = if name.contains("PtoP") { small(&arguments.to_device) } else { None };
        self.add_activity(
            time,
            arguments,
            What::Copy { direction, memory, bytes: count(&arguments.bytes), to_device },
        );
    }

    fn add_activity(&mut self, time: Range<i64>, arguments: &Arguments, what: What) {
        let stream = TracedStream {
            process: 0,
            device: arguments.device(),
            id: small(&arguments.stream).unwrap_or(0),
        };
        self.recording.activities.push(Activity {
            time,
            stream,
            correlation: count(&arguments.correlation),
            what,
        });
    }
}

impl Arguments {
    fn device(&self) -> u32 {
        small(&self.device).or_else(|| small(&self.in_device)).unwrap_or(0)
    }

    /// Where there is no stream, the profiler writes -1, with or without its sign.
    fn stream_named(&self, id: &Value) -> Option<TracedStream> {
        small(id).filter(|&id| id != u32::MAX).map(|id| TracedStream {
            process: 0,
            device: self.device(),
            id,
        })
    }
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn small(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

impl DeviceProperties {
    fn gpu(&self) -> Option<(Gpu, u32)> {
        let capability = (self.compute_major, self.compute_minor);
        let mut gpu = Gpu::of_compute_capability(&self.name, capability, self.num_sms?);
        gpu.memory = self.total_global_mem.map_or(gpu.memory, Bytes::new);
        gpu.threads_per_sm = self.max_threads_per_multiprocessor.unwrap_or(gpu.threads_per_sm);
        gpu.registers_per_sm = self.regs_per_multiprocessor.unwrap_or(gpu.registers_per_sm);
        gpu.shared_memory_per_sm =
            self.shared_mem_per_multiprocessor.map_or(gpu.shared_memory_per_sm, Bytes::new);
        Some((gpu, self.compute_major))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

/// A trace is a list of events, or an object with that list in `traceEvents`.
impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("trace events")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "traceEvents" => map.next_value_seed(&mut *self)?,
                "deviceProperties" => {
                    self.recording.gpu = map
                        .next_value::<Vec<DeviceProperties>>()?
                        .first()
                        .and_then(DeviceProperties::gpu);
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        self.has_events = true;
        while let Some(event) = events.next_element::<Event>()? {
            if event.ph == "X" {
                self.add(event);
            }
            if let Err(failure) = self.recording.check_size() {
                self.failure = Some(failure);
                return Err(de::Error::custom("too large"));
            }
        }
        Ok(())
    }
}
