//! Traces in the profilers' formats, made up of a few events. Times are in microseconds.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use lanecast_model::{Op, Time, simulate};
use lanecast_traces::{Error, Import, Overhead, Selection, import_with, is_trace};
use serde_json::{Value, json};

pub fn from_bytes(bytes: &[u8], selection: &Selection) -> Result<Import, Error> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    import_with(file.path(), selection, Overhead::Estimated)
}

pub fn from_events(events: &[Vec<Value>], selection: &Selection) -> Result<Import, Error> {
    from_bytes(json!({ "traceEvents": events.concat() }).to_string().as_bytes(), selection)
}

/// A call on `thread` at `at` microseconds, which is also its correlation number.
pub fn call(name: &str, thread: u32, at: u32) -> Vec<Value> {
    vec![
        json!({ "ph": "X", "cat": "cuda_runtime", "name": name, "tid": thread, "ts": at, "dur": 4, "args": { "correlation": at } }),
    ]
}

pub fn kernel(
    name: &str,
    thread: u32,
    at: u32,
    stream: u32,
    [start, length]: [u32; 2],
) -> Vec<Value> {
    let arguments = json!({ "correlation": at, "stream": stream, "device": 0, "grid": [2, 3, 1], "block": [64, 1, 1] });
    let ran = json!({ "ph": "X", "cat": "kernel", "name": name, "ts": start, "dur": length, "args": arguments });
    [call("cudaLaunchKernel", thread, at), vec![ran]].concat()
}

pub fn outline(ops: &[Op]) -> Vec<String> {
    ops.iter().map(ToString::to_string).filter(|op| op != "host work").collect()
}

pub fn read(trace: &Value, selection: &Selection, overhead: Overhead) -> Result<Import, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, trace.to_string()).unwrap();
    import_with(file.path(), selection, overhead)
}

pub fn with_overhead(events: &[Vec<Value>], overhead: Overhead) -> Import {
    read(&json!({ "traceEvents": events.concat() }), &Selection::default(), overhead).unwrap()
}

/// The import as recorded, which must replay closely.
#[track_caller]
pub fn replayed(events: &[Vec<Value>]) -> Import {
    let trace = with_overhead(events, Overhead::Kept);
    assert!(trace.replay.is_close(), "{:?}", trace.warnings);
    trace
}

pub fn from_tables(tables: &str) -> Import {
    let file = tempfile::NamedTempFile::new().unwrap();
    rusqlite::Connection::open(file.path()).unwrap().execute_batch(tables).unwrap();
    import_with(file.path(), &Selection::default(), Overhead::Kept).unwrap()
}

/// Anything on thread 1 that has only a name and a time.
pub fn event(category: &str, name: &str, [start, length]: [u32; 2]) -> Vec<Value> {
    vec![
        json!({ "ph": "X", "cat": category, "name": name, "tid": 1, "ts": start, "dur": length, "args": { "correlation": start } }),
    ]
}

pub fn long_call(name: &str, time: [u32; 2]) -> Vec<Value> {
    event("cuda_runtime", name, time)
}

/// A copy like `HtoD (Pinned -> Device)`, called on thread 1.
pub fn copy(kind: &str, at: u32, stream: u32, bytes: u64, time: [u32; 2]) -> Vec<Value> {
    let ran = event("gpu_memcpy", &format!("Memcpy {kind}"), time);
    [
        call("cudaMemcpyAsync", 1, at),
        with(ran, json!({ "correlation": at, "stream": stream, "device": 0, "bytes": bytes })),
    ]
    .concat()
}

/// `events` with further arguments on the last.
pub fn with(mut events: Vec<Value>, arguments: Value) -> Vec<Value> {
    let all = events.last_mut().unwrap()["args"].as_object_mut().unwrap();
    all.extend(arguments.as_object().unwrap().clone());
    events
}

pub fn total(trace: &Import) -> Time {
    simulate(&trace.schedule, &trace.profile).unwrap().total
}

pub fn total_with_kernels_scaled(trace: &Import, factor: f64) -> Time {
    let mut changed = trace.clone();
    changed.schedule.edit(|_, op| {
        if let Some(kernel) = op.kernel_mut() {
            kernel.work = kernel.work.scaled(factor);
        } else if let Some(part) = op.collective_mut() {
            part.time = part.time.map(|time| time.scaled(factor));
            part.waiting = part.waiting.scaled(factor);
        }
    });
    total(&changed)
}

/// Within 3%, or 20 µs.
#[track_caller]
pub fn assert_takes(time: Time, micros: f64) {
    assert!(
        (time.micros() - micros).abs() <= (0.03 * micros).max(20.0),
        "{time} is not {micros} µs"
    );
}

pub fn warns(trace: &Import, words: &str) -> bool {
    trace.warnings.iter().any(|warning| warning.contains(words))
}

/// Those in `folder` and in the folders inside it.
pub fn traces_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut traces = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            traces.extend(traces_in(path));
        } else if is_trace(&path, &std::fs::read(&path).unwrap()) {
            traces.push(path);
        }
    }
    traces.sort();
    traces
}
