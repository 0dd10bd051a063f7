//! What `compare` says of two versions of a program.

use crate::common::*;
use serde_json::Value;

/// A step of two kernels. The second version is on standard input.
fn version(solve: &str, line: u32) -> String {
    format!(
        r#"version = 1
        ops = [{{ op = "repeat", count = 10, ops = [
          {{ op = "kernel", time = "1 ms", origin = {{ function = "prepare", file = "a.py:{line}" }} }},
          {{ op = "kernel", time = "{solve}", origin = {{ function = "solve", file = "a.py:9" }} }},
        ] }}]"#
    )
}

fn compared(options: &str) -> (Option<i32>, Value) {
    let folder = tempfile::tempdir().unwrap();
    let before = folder.path().join("before.toml");
    std::fs::write(&before, version("1 ms", 3)).unwrap();
    let output = run(
        &format!("compare '{}' - -p h100 --json {options}", before.display()),
        version("1.5 ms", 4),
    );
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn the_change_is_named_by_its_origin_and_on_the_critical_path() {
    let (_, answer) = compared("");
    assert_near(number(&answer["after_us"]) - number(&answer["before_us"]), 5000.0, 0.1);
    let changes = list(&answer["changes"]);
    let names: Vec<String> =
        changes.iter().map(|change| format!("{} {}", change["by"], change["name"])).collect();
    assert_eq!(names, [r#""critical-path" "kernels""#, r#""gpu-origin" "solve in a.py""#]);
    assert_near(number(&changes[1]["after_us"]), 15_000.0, 0.1);
}

#[test]
fn a_slowdown_over_the_limit_fails_the_command() {
    assert_eq!(compared("--max-slowdown 26").0, Some(0));
    let (status, answer) = compared("--max-slowdown 24%");
    assert_eq!((status, answer["error"]["kind"].as_str()), (Some(1), Some("check")));
}

#[test]
fn each_trace_has_its_own_wall_time_and_replay() {
    let [eager, graph] =
        ["eager", "graph"].map(|name| format!("traces/tests/recorded/decoding-{name}.json.gz"));
    let answer =
        json(&format!("compare {eager} {graph} --wall-time 2810us,391us --max-slowdown 0"));
    assert_near(number(&answer["before_us"]), 2810.0, 1.0);
    assert_near(number(&answer["after_us"]), 391.0, 1.0);
    assert_eq!(answer["changes"][0]["name"], "host work");
    for (side, trace) in [("before", eager), ("after", graph)] {
        assert_eq!(answer[side]["replay"], json(&format!("simulate {trace}"))["replay"]);
    }
}

#[test]
fn one_sentence_says_why_and_the_versions_are_labelled() {
    let notes = compared("").1["notes"].take();
    assert_eq!(
        notes[0],
        "It is slower mainly because the time spent on kernels rises from 20 ms to 25 ms, most of all in solve in a.py."
    );
    let labels = notes[1].as_str().unwrap();
    assert!(
        labels.starts_with("Before: ") && labels.ends_with("before.toml. After: -."),
        "{labels}"
    );
}
