//! What holds between the commands' answers, for random jobs on random machines.

use std::fmt::Debug;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{RngSeed, TestRunner},
};

use crate::common::*;

const TRACES: [&str; 5] = [
    "traces/tests/recorded/decoding-eager.json.gz",
    "traces/tests/recorded/calls.json.gz",
    "traces/tests/pytorch/mlp512-graph.json.gz",
    "traces/tests/pytorch/offload4k-overlapped.json.gz",
    "traces/tests/pytorch/resnet18-pageable.json.gz",
];
const GPUS: [&str; 5] = ["t4", "a100", "rtx4090", "h100", "h200"];
/// Each from the slowest to the fastest. A second copy engine is not among them, as handing a stream's
/// work from one engine to another takes time.
const UPGRADES: [(&str, [&str; 3]); 6] = [
    ("link.lanes", ["4", "8", "16"]),
    ("link.generation", ["3", "4", "5"]),
    ("gpu.sms", ["30", "66", "200"]),
    ("gpu.memory_bandwidth", ["200GB/s", "1TB/s", "5TB/s"]),
    ("kernel.speed", ["0.5", "1.5", "4"]),
    ("host.speed", ["0.5", "1.5", "4"]),
];

/// The arguments that name a job, and its file if that is on standard input.
#[derive(Debug, Clone)]
enum Job {
    Trace(&'static str),
    Schedule(String),
    Pipeline(String),
}

impl Job {
    fn predicted_us(&self, options: &str) -> f64 {
        number(&match self {
            Self::Trace(trace) => json(&format!("simulate {trace} {options}"))["total_us"].take(),
            Self::Schedule(text) => {
                json_from(&format!("simulate - {options}"), text)["total_us"].take()
            }
            Self::Pipeline(job) => {
                json(&format!("tune {job} {options}"))["best"]["total_us"].take()
            }
        })
    }

    fn studied_us(&self, options: &str) -> Vec<f64> {
        let points = match self {
            Self::Trace(job) => points(&format!("{job} {options}"), ""),
            Self::Schedule(text) => points(&format!("- {options}"), text),
            Self::Pipeline(job) => points(&format!("{job} {options}"), ""),
        };
        list(&points).iter().map(|point| number(&point["total_us"])).collect()
    }
}

/// Chunks that each go in, are worked on and come out, on up to three streams.
fn schedule() -> impl Strategy<Value = Job> {
    // A stand-in grid is given by its blocks' time, since its whole time would hold on any GPU.
    let kernel = select(vec![
        "time",
        "real = true, time",
        "blocks = 2000, threads = 256, block_time",
        "real = true, blocks = 50000, threads = 256, time",
    ]);
    let memory = select(vec!["pinned", "pageable"]);
    let header = select(vec!["", "recorded_on = 'a100'", "recorded_on = 't4'"]);
    let sizes = (1..20_000u32, 1..20_000u32, 1..2000u32, 0..300u32);
    (header, 1..4u32, sizes, kernel, memory).prop_map(|(header, streams, sizes, kernel, memory)| {
        let (input, output, work, host) = sizes;
        let chunk = |stream| {
            format!(
                "{{ op = 'host', time = '{host} us' }},
                {{ op = 'copy', stream = {stream}, direction = 'h2d', bytes = '{input} kB', memory = '{memory}' }},
                {{ op = 'kernel', stream = {stream}, {kernel} = '{work} us' }},
                {{ op = 'copy', stream = {stream}, direction = 'd2h', bytes = '{output} kB' }},"
            )
        };
        let chunks: String = (1..=streams).map(chunk).collect();
        Job::Schedule(format!("version = 1\n{header}\nops = [{{ op = 'repeat', count = 6, ops = [{chunks}] }}]"))
    })
}

fn pipeline() -> impl Strategy<Value = Job> {
    let header = select(vec!["", "--recorded-on t4", "--recorded-on h100"]);
    (header, 16..256u32, 1..256u32, 5..300u32, 10..200u32).prop_map(
        |(header, input, output, floor, pace)| {
            let sample = |mib: u32| format!("--sample {mib}MiB={}us", floor.max(mib * pace));
            let samples = [1, 4, input].map(sample).join(" ");
            Job::Pipeline(format!(
                "--input {input}MiB --output {output}MiB {samples} {header} --chunks 1,4,16,64"
            ))
        },
    )
}

fn job() -> impl Strategy<Value = Job> {
    prop_oneof![select(&TRACES).prop_map(Job::Trace), schedule(), pipeline()]
}

fn holds<T: Debug>(cases: impl Strategy<Value = T>, test: impl Fn(T) -> Result<(), TestCaseError>) {
    let config = ProptestConfig {
        cases: 120,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Default::default()
    };
    TestRunner::new(config).run(&cases, test).unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn a_value_gives_the_same_time_whether_it_is_set_or_varied() {
    holds(
        (job(), select(&GPUS), select(&UPGRADES), 0..3usize),
        |(job, gpu, (key, values), index)| {
            let change = format!("{key}={}", values[index]);
            let set = job.predicted_us(&format!("-p {gpu} --set {change}"));
            prop_assert_eq!(job.studied_us(&format!("-p {gpu} --vary {change}")), [set]);
            Ok(())
        },
    );
}

#[test]
fn faster_hardware_is_not_slower() {
    let generations = ("profile", ["t4", "a100", "h100"]);
    let upgrade = prop_oneof![3 => select(&UPGRADES), 1 => Just(generations)];
    holds((job(), select(&GPUS), upgrade), |(job, gpu, (key, values))| {
        let times = job.studied_us(&format!("-p {gpu} --vary {key}={}", values.join(",")));
        // `tune` takes the simplest plan within 1% of the fastest.
        let slack = if matches!(job, Job::Pipeline(_)) { 1.01 } else { 1.001 };
        prop_assert!(times.is_sorted_by(|slow, fast| *fast <= slow * slack), "{times:?}");
        Ok(())
    });
}
