//! Each kind of file is read, or named for what it is.

use std::io::Write;

use crate::common::*;
use flate2::{Compression, write::GzEncoder};
use lanecast_model::{Action, Op};
use lanecast_traces::{Error, Overhead, Selection, import_with, is_trace};
use serde_json::json;

fn refusal(bytes: &[u8]) -> String {
    from_bytes(bytes, &Selection::default()).unwrap_err().to_string()
}

#[test]
fn a_cut_short_or_foreign_file_says_so() {
    let gzipped = std::fs::read("tests/pytorch/mlp512-eager.json.gz").unwrap();
    for bytes in [&gzipped[..5000], br#"{"traceEvents": [{"ph""#] {
        assert!(matches!(from_bytes(bytes, &Selection::default()), Err(Error::CutShort)));
    }
    for bytes in [&b"{\"name\": 1}"[..], b"\x89PNG"] {
        assert!(matches!(from_bytes(bytes, &Selection::default()), Err(Error::Foreign(_))));
    }
    let report =
        import_with("run.nsys-rep".as_ref(), &Selection::default(), Overhead::Kept).unwrap_err();
    assert!(report.to_string().ends_with("nsys export --type sqlite \"run.nsys-rep\""));
}

/// Three kernels, with `broken` after the first.
fn around(broken: &[u8]) -> Vec<u8> {
    let kernel = |n: u32| {
        format!(
            r#"{{"ph": "X", "cat": "kernel", "ts": {n}00, "dur": 50, "args": {{"stream": 7}}}}"#
        )
    };
    let start = format!("{{\"traceEvents\": [{},\n", kernel(1));
    let end = format!(",\n{}, {}], \"traceName\": \"C:\\Users\\t.json\"}}", kernel(2), kernel(3));
    [start.as_bytes(), broken, end.as_bytes()].concat()
}

#[test]
fn a_broken_event_does_not_cost_the_trace() {
    let operations =
        |broken: &[u8]| from_bytes(&around(broken), &Selection::default()).unwrap().operations;
    let names: [&[u8]; 5] =
        [br"lib\util.py(1): f", br#"f {"a": 1, "b": 2}"#, b"cut \xf0\x9f", b"a\nb", br"dir\"];
    for name in names {
        let event = [
            br#"{"ph": "X", "cat": "python_function", "name": ""#,
            name,
            br#"", "ts": 1, "dur": 5}"#,
        ];
        assert_eq!(operations(&event.concat()), 3);
    }
    for last_field in
        [r#""memory bandwidth (GB/s)": inf"#, r#""rate": -nan"#, r#""Group": , "n": 1"#]
    {
        let memset = format!(
            r#"{{"ph": "X", "cat": "gpu_memset", "ts": 160, "dur": 0, "args": {{"stream": 7, "correlation": 4, "bytes": 4, {last_field}}}}}"#
        );
        assert_eq!(operations(memset.as_bytes()), 4);
    }
}

#[test]
fn work_on_the_gpu_is_never_dropped_as_broken() {
    let message = refusal(&around(br#"{"ph": "X", "cat": "kernel", "ts": 160, "dur": nan}"#));
    assert!(
        message.contains("profiler wrote broken JSON") && message.contains("line 2"),
        "{message}"
    );
}

#[test]
fn other_formats_are_named() {
    let mut gzipped = GzEncoder::new(Vec::new(), Compression::fast());
    gzipped.write_all(b"SQLite format 3\0and so on").unwrap();
    assert!(refusal(&gzipped.finish().unwrap()).contains("gzipped SQLite"));
    assert!(refusal(b"PK\x03\x04").contains("zip archive"));

    let file = tempfile::NamedTempFile::new().unwrap();
    rusqlite::Connection::open(&file)
        .unwrap()
        .execute_batch("CREATE TABLE StringTable (value)")
        .unwrap();
    assert!(refusal(&std::fs::read(file).unwrap()).contains("nvprof"));
    let xplane =
        import_with("host.xplane.pb".as_ref(), &Selection::default(), Overhead::Kept).unwrap_err();
    assert!(xplane.to_string().contains("XPlane"));
}

#[test]
fn a_trace_is_told_from_a_schedule_by_its_outermost_keys() {
    let is = |head: &str| is_trace("file".as_ref(), head.as_bytes());
    let long = |key: &str| format!(r#"{{"{key}": [{}"#, "1, ".repeat(22_000));
    assert!(is(&long("my data")) && is(r#"[{"name": "ops", "ph": "X"}]"#));
    assert!(is(r#"{"note": "ops", "traceEvents": [{"name": "ops"#));
    assert!(!is(&long("ops")) && !is(r#"ops = [{ op = "kernel", name = "ph" }]"#));
    assert!(!is(r#"{"version": 1, "recorded_on": "traceEvents"}"#) && !is("[[ops]]"));
}

#[test]
fn a_jax_trace_gives_its_work_its_waits_and_its_origins() {
    let path = "tests/recorded/jax-training.trace.json.gz".as_ref();
    let trace = import_with(path, &Selection::default(), Overhead::Kept).unwrap();
    let count =
        |wanted: fn(&Op) -> bool| trace.schedule.walk().filter(|(_, op)| wanted(op)).count();
    assert_eq!(count(|op| op.kernel().is_some()), 40);
    assert_eq!(count(|op| op.copy().is_some()), 5);
    assert!(trace.replay.is_close() && count(Op::is_sync) > 0);
    let graph =
        trace.schedule.ops.iter().find(|op| matches!(op.action, Action::Graph { .. })).unwrap();
    assert_eq!(
        graph.origin.as_ref().unwrap().to_string(),
        "PjitFunction(step) in step in train in j.py:6"
    );
}

#[test]
fn numbers_may_have_a_point_or_quotes() {
    let trace = br#"{"deviceProperties": [{"name": "NVIDIA L4", "numSms": 58.0, "computeMajor": "8"}],
        "traceEvents": [{"ph": "X", "cat": "kernel", "ts": "10", "dur": "2.5", "args": {"stream": 9.0}}]}"#;
    let trace = from_bytes(trace, &Selection::default()).unwrap();
    assert_eq!((trace.profile.gpu.sms, trace.replay.recorded.micros()), (58, 2.5));
    assert_eq!(trace.schedule.ops[0].stream().unwrap().0, 9);
}

#[test]
fn a_long_trace_is_read_whole_whatever_its_events_look_like() {
    // To one who starts in the middle of it, this seems to end and to begin another.
    let nested = json!([{ "ph": "X" }, { "ph": "X", "cat": "kernel", "ts": 1, "dur": 1 }, {}]);
    let launch = |n: u32| {
        let events = kernel("k", 1, 20 * n + 1, 7, [20 * n + 9, 5]);
        with(events, json!({ "nested": nested, "rate": if n % 2000 == 7 { "broken" } else { "" } }))
    };
    let text =
        json!({ "traceName": "path", "traceEvents": Vec::from_iter((0..9000).flat_map(launch)) })
            .to_string();
    let text = text.replace(
        r#""nested":[{"ph":"X"},{"ph":"X","cat":"kernel","ts":1,"dur":1},{}],"rate":"broken""#,
        r#""rate":inf"#,
    );
    let text = text.replace("path", r"C:\Users\run");
    assert!(text.len() > 2 << 20 && text.contains(":inf"));
    assert_eq!(from_bytes(text.as_bytes(), &Selection::default()).unwrap().operations, 9000);
}
