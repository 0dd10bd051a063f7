//! Traces that are merged, incomplete, broken or cold still give the program's own times.

use crate::common::*;
use serde_json::{Value, json};

fn answer(command: &str, trace: &str) -> Value {
    json(&format!("{command} {TRICKY}/{trace}.json.gz"))
}

fn with_kernel_speed(trace: &str, speed: u32) -> f64 {
    let study = format!("{TRICKY}/{trace}.json.gz --vary kernel.speed={speed}");
    number(&points(&study, "")[0]["total_us"])
}

fn library_trace(name: &str) -> String {
    format!("'{}/{name}.json.gz'", std::env::var("LANECAST_LIBRARY_TRACES").unwrap())
}

#[test]
fn every_layer_of_a_graph_forks_and_joins() {
    assert_near(with_kernel_speed("graph-forks", 2), 4400.0, 2.0);
}

#[test]
fn lost_kernels_are_counted_and_keep_their_time() {
    let [lost, whole] =
        ["first-kernels-lost", "no-kernels-lost"].map(|name| answer("simulate", name));
    assert_near(number(&whole["total_us"]), 2600.0, 2.0);
    assert_near(number(&lost["total_us"]), number(&whole["total_us"]), 1.0);
    assert!(lost["warnings"].to_string().contains("12 of 20 launches have no kernel"));
}

#[test]
fn merged_ranks_each_keep_their_own_launches() {
    for trace in ["rank0", "ranks-merged"] {
        assert_near(with_kernel_speed(trace, 10), 2100.0, 2.0);
    }
}

#[test]
fn a_first_call_that_is_far_slower_than_its_twins_is_first_use() {
    for (trace, warm_us) in [("cold-library", 2000.0), ("slow-first-launch", 2100.0)] {
        let plan = &answer("explain", trace)["plan"];
        assert_eq!(each(&plan["steps"], "kind"), json!(["first-use"]));
        assert_near(number(&plan["total_us"]), warm_us, 2.0);
    }
}

#[test]
fn the_drivers_own_calls_allocate_too() {
    for trace in ["expandable", "jax-allocates"] {
        assert_eq!(
            each(&answer("explain", trace)["findings"], "kind"),
            json!(["allocation-stall"])
        );
    }
}

#[test]
fn what_the_profiler_wrote_as_broken_json_costs_no_kernel() {
    for fault in ["backslash", "inf", "no-value", "not-utf8"] {
        assert_eq!(answer("simulate", &format!("json-{fault}"))["operations"], 3);
    }
}

#[test]
#[ignore = "needs the folder that LANECAST_LIBRARY_TRACES names"]
fn the_library_that_empties_the_cache_is_named() {
    let answer = json(&format!("explain {}", library_trace("h200-accelerate-offload")));
    let is_stall = |finding: &&Value| finding["kind"] == "allocation-stall";
    let source = &list(&answer["findings"]).iter().find(is_stall).unwrap()["sources"][0];
    let named = ["library", "library_function", "file"].map(|field| &source[field]);
    assert_eq!(named, ["accelerate", "clear_device_cache", "stream.py:9"]);
}

#[test]
#[ignore = "needs the folder that LANECAST_LIBRARY_TRACES names"]
fn a_first_batch_and_a_teardown_call_for_no_more_workers() {
    let trace = library_trace("h200-lightning-fit");
    let one_offs = &json(&format!("explain {trace} --as-recorded"))["one_offs"];
    assert_eq!(each(one_offs, "role"), json!(["set-up", "first-batch", "teardown"]));
    assert_near(number(&one_offs[1]["time_us"]), 190_000.0, 1.0);
    // The last step's loop ends some milliseconds before Lightning's own teardown begins.
    assert_near(number(&one_offs[2]["time_us"]), 317_000.0, 6.0);
    let steps = &json(&format!("explain {trace}"))["plan"]["steps"];
    assert!(!list(&each(steps, "kind")).contains(&json!("input-pipeline")));
}
