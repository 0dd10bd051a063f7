//! A check for CI passes only on evidence, and one that cannot be made is an error.

use crate::common::*;

const PASSES: i32 = 0;
const FAILS: i32 = 1;
const CANNOT_TELL: i32 = 2;

/// It is bound by its GPU, and takes 38 ms.
const RESNET: &str = "traces/tests/pytorch/resnet18-prefetch.json.gz";

fn status(line: &str) -> i32 {
    run(line, "").status.code().unwrap()
}

#[test]
fn a_measured_time_counts_however_little_of_it_the_trace_explains() {
    let compare = format!("compare {RESNET} {RESNET} --wall-time 38ms,91ms");
    let answer = json(&compare);
    assert_near(number(&answer["after_us"]), 91_000.0, 0.1);
    assert!(number(&answer["after_interval"]["low_us"]) > 80_000.0);
    assert_eq!(status(&format!("{compare} --max-slowdown 5")), FAILS);
    assert_eq!(status(&format!("explain {RESNET} --wall-time 150ms --budget 45ms")), FAILS);
    assert_eq!(status(&format!("explain {RESNET} --wall-time 38ms --budget 45ms")), PASSES);
}

#[test]
fn no_wording_of_the_whole_trace_drops_the_time_that_it_holds() {
    let trace = r#"{"lanecast": {"wall_us": 5000}, "traceEvents": [
        {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 0, "dur": 5, "args": {"correlation": 1}},
        {"ph": "X", "cat": "kernel", "name": "k", "ts": 10, "dur": 1000, "args": {"correlation": 1, "device": 0}}]}"#;
    let budget =
        |options| run(&format!("explain - --budget 2ms {options}"), trace).status.code().unwrap();
    assert_eq!(
        ["", "--device 0", "--time-range 0..", "--time-range 0..1s"].map(budget),
        [FAILS; 4]
    );
    assert_eq!(budget("--as-recorded"), CANNOT_TELL);
}

#[test]
fn a_time_that_the_trace_contradicts_passes_nothing() {
    let compare = format!("compare {RESNET} {RESNET} --wall-time 10ms,38ms --max-slowdown 5");
    assert_eq!(status(&compare), CANNOT_TELL);
}

#[test]
#[ignore = "needs the folder that LANECAST_PROGRAM_TRACES names"]
fn a_larger_programs_measured_time_counts_too() {
    let trace = format!("'{}/h200-resnet-large-batch.json.gz'", program_traces().0);
    let compare = format!("compare {trace} {trace} --wall-time 25ms,60ms --max-slowdown 5");
    assert_eq!(status(&compare), FAILS);
    assert_eq!(status(&format!("explain {trace} --wall-time 100ms --budget 30ms")), FAILS);
    assert_eq!(status(&format!("explain {trace} --fail-on data-race")), CANNOT_TELL);
}

#[test]
fn races_are_checked_only_where_buffers_are_named() {
    let races = |input: &str| status(&format!("explain {input} -p h100 --fail-on data-race"));
    assert_eq!(races(RESNET), CANNOT_TELL);
    assert_eq!(races("examples/overlap.toml"), CANNOT_TELL);
    assert_eq!(races("examples/findings/data-race.toml"), FAILS);
    assert_eq!(races("examples/findings/data-race-cured.toml"), PASSES);
}

#[test]
fn a_later_step_of_the_plan_fails_a_check() {
    let line = "explain traces/tests/pytorch/resnet18-pageable.json.gz";
    assert_eq!(each(&json(line)["findings"], "kind"), serde_json::json!(["pageable-copy"]));
    assert_eq!(status(&format!("{line} --fail-on issue-order")), FAILS);
}

#[test]
fn a_program_that_does_not_fit_meets_no_budget() {
    let budget = |gpu| status(&format!("explain {TRICKY}/fits-memset.toml -p {gpu} --budget 10s"));
    assert_eq!([budget("h100"), budget("t4")], [PASSES, CANNOT_TELL]);
}

#[test]
fn work_from_before_the_first_step_is_no_slowdown() {
    let versions =
        format!("{TRICKY}/steps-eager.json.gz {TRICKY}/steps-graph-with-backlog.json.gz");
    // Four steps of 1.5 ms, and four of 1 ms.
    let answer = json(&format!("compare {versions} --max-slowdown 0"));
    assert_near(number(&answer["before_us"]), 6000.0, 1.0);
    assert_near(number(&answer["after_us"]), 4000.0, 1.0);
}
