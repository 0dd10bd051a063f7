//! What must hold for every trace.

use crate::common::*;
use lanecast_model::{
    Action, Bytes, Kernel, Op, Profile, Schedule, Stream, Time, Transfer, simulate,
    simulate_timeline,
};
use lanecast_traces::{Overhead, Selection};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::{Value, json};

const FUNCTIONS: [&str; 14] = [
    "cudaLaunchKernel",
    "cudaMemcpy",
    "cudaMemcpy2DAsync",
    "cudaMemcpyBatchAsync",
    "cudaGraphLaunch",
    "cudaLaunchHostFunc",
    "cudaEventRecord",
    "cudaStreamWaitEvent",
    "cudaStreamSynchronize",
    "cudaEventSynchronize",
    "cudaDeviceSynchronize",
    "cudaEventQuery",
    "cudaFree",
    "cudaMallocAsync",
];
const OTHERS: [(&str, &str); 11] = [
    ("kernel", "k"),
    ("kernel", "nccl"),
    ("gpu_memset", "Memset"),
    ("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)"),
    ("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)"),
    ("gpu_memcpy", "Memcpy PtoP"),
    ("cuda_sync", "Sync"),
    ("cpu_op", "aten::mm"),
    ("python_function", "a.py(1): f"),
    ("overhead", "Loading"),
    ("overhead", "Flush"),
];

/// Events that need not fit together.
fn jumble() -> impl Strategy<Value = Value> {
    let kind = prop_oneof![
        prop::sample::select(&FUNCTIONS[..]).prop_map(|name| ("cuda_runtime", name)),
        prop::sample::select(&OTHERS[..]),
    ];
    let amount =
        || prop_oneof![40 => 0.0..30.0, 40 => 0.0..3000.0, 1 => Just(-1e30), 1 => Just(1e30)];
    let bytes = prop_oneof![20 => 0..1_u64 << 24, 1 => Just(u64::MAX)];
    let numbers = prop::array::uniform6(0..3_u32);
    let event = (kind, amount(), amount(), 0..12_u32, bytes, numbers).prop_map(|((cat, name), ts, dur, call, bytes, n)| {
        let arguments = json!({
            "correlation": call, "bytes": bytes, "stream": 6 + n[1], "device": n[2] / 2, "toDevice": n[3],
            "grid": [n[4] * 500], "block": [64], "wait_on_stream": 6 + n[5], "wait_on_cuda_event_record_corr_id": n[4] * 3,
        });
        json!({ "ph": "X", "cat": cat, "name": name, "tid": n[0], "ts": ts, "dur": dur, "args": arguments })
    });
    prop::collection::vec(event, 1..40).prop_map(Value::from)
}

fn program() -> impl Strategy<Value = Schedule> {
    let micros = |most: f64| (1.0..most).prop_map(Time::from_micros);
    let bytes = || (10..26_u32).prop_map(|power| Bytes::new(1 << power));
    let call = (1..5_u32, 1..5_u32).prop_flat_map(move |(stream, other)| {
        prop_oneof![
            4 => (1..3000_u64, micros(500.0)).prop_map(move |(blocks, time)| vec![Kernel::grid(stream, blocks, 256, time).real().into()]),
            2 => bytes().prop_map(move |bytes| vec![Transfer::h2d(stream, bytes).into()]),
            2 => bytes().prop_map(move |bytes| vec![Transfer::d2h(stream, bytes).into()]),
            2 => Just(vec![Op::record(other, "e"), Op::wait(stream, "e")]),
            2 => micros(300.0).prop_map(|time| vec![Op::host(time)]),
            1 => Just(vec![Op::sync_stream(stream)]),
        ]
    });
    prop::collection::vec(call, 20..60).prop_map(|calls| {
        (1..5)
            .map(|id| Stream::new(id).non_blocking())
            .fold(Schedule::new(calls.concat()), Schedule::with_stream)
    })
}

/// What PyTorch's profiler would record of a run, without the targets of its waits.
fn trace_of(program: &Schedule, machine: &Profile) -> Value {
    let timeline = simulate_timeline(program, machine).unwrap();
    let event = |category, name, start: Time, end: Time, arguments: Value| json!({ "ph": "X", "cat": category, "name": name, "tid": 1, "ts": start.micros(), "dur": (end - start).micros(), "args": arguments });
    let mut events = Vec::new();
    for (site, op) in program.walk() {
        let mut arguments = json!({ "correlation": site.index() + 1, "stream": op.stream() });
        let (function, category, name) = match &op.action {
            Action::Issue(work) if let Some(kernel) = work.as_kernel() => {
                arguments["grid"] = json!([kernel.work.grid().unwrap().0]);
                arguments["block"] = json!([256]);
                ("cudaLaunchKernel", "kernel", "k")
            }
            Action::Issue(work) if let Some(copy) = work.as_copy() => {
                arguments["bytes"] = copy.bytes.get().into();
                let is_input = copy.direction == lanecast_model::Direction::HostToDevice;
                (
                    "cudaMemcpyAsync",
                    "gpu_memcpy",
                    if is_input { "Memcpy HtoD" } else { "Memcpy DtoH" },
                )
            }
            Action::Record { .. } => ("cudaEventRecord", "", ""),
            Action::Wait { .. } => ("cudaStreamWaitEvent", "", ""),
            Action::Sync(_) => ("cudaStreamSynchronize", "", ""),
            _ => continue,
        };
        let on_host: Vec<_> = timeline.host.iter().filter(|span| span.site == Some(site)).collect();
        events.push(event(
            "cuda_runtime",
            function,
            on_host[0].start,
            on_host[on_host.len() - 1].end,
            arguments.clone(),
        ));
        let ran = timeline.spans.iter().filter(|span| span.site == site);
        events
            .extend(ran.map(|span| event(category, name, span.start, span.end, arguments.clone())));
    }
    json!({ "deviceProperties": [{ "name": "NVIDIA H100", "computeMajor": 9, "numSms": 132 }], "traceEvents": events })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_events_give_a_schedule_that_runs_or_a_refusal(events in jumble()) {
        for overhead in [Overhead::Kept, Overhead::Estimated, Overhead::WallTime(Time::from_micros(900.0))] {
            match read(&events, &Selection::default(), overhead) {
                Ok(trace) => {
                    prop_assert!(simulate(&trace.schedule, &trace.profile).unwrap().operations >= trace.operations);
                    prop_assert_eq!(warns(&trace, "in its replay"), !trace.replay.is_close());
                }
                Err(error) => {
                    let error = error.to_string();
                    prop_assert!(error.contains("no GPU activity") || error.contains("over the limit"), "{}", error);
                }
            }
        }
    }
}

/// A few short copies cannot always show how a link shares itself out, and then the import warns.
#[test]
fn runs_on_a_machine_unlike_the_profile_nearly_always_replay_closely() {
    let machine = Profile::built_in("a100").unwrap().with("gpu.sms", "132").unwrap();
    let mut runner = TestRunner::deterministic();
    let replay = |_| {
        let trace = trace_of(&program().new_tree(&mut runner).unwrap().current(), &machine);
        read(&trace, &Selection::default(), Overhead::Kept).unwrap().replay
    };
    let misses: Vec<_> = (0..300).map(replay).filter(|replay| !replay.is_close()).collect();
    assert!(misses.len() <= 3, "{misses:?}");
}

#[test]
fn the_order_of_a_traces_events_changes_nothing() {
    let mut runner = TestRunner::deterministic();
    let mut holds = |mut trace: Value| {
        let import =
            |trace: &Value| read(trace, &Selection::default(), Overhead::Estimated).unwrap();
        let before = import(&trace);
        let events = trace["traceEvents"].as_array().unwrap().clone();
        trace["traceEvents"] =
            Just(events).prop_shuffle().new_tree(&mut runner).unwrap().current().into();
        let after = import(&trace);
        assert!(before.schedule == after.schedule && before.profile == after.profile);
        assert_eq!(before.warnings, after.warnings);
    };
    for path in traces_in("tests/recorded") {
        let file = flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap());
        holds(serde_json::from_reader(std::io::BufReader::new(file)).unwrap());
    }
    let (h100, mut programs) = (Profile::built_in("h100").unwrap(), TestRunner::deterministic());
    (0..50).for_each(|_| {
        holds(trace_of(&program().new_tree(&mut programs).unwrap().current(), &h100))
    });
}
