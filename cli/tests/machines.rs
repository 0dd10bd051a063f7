//! What stays and what changes when a job goes to another machine.

use crate::common::*;
use serde_json::{Value, json};

/// It is bound by its host, and from an H100.
const DECODING: &str = "traces/tests/recorded/decoding-eager.json.gz";

fn totals<const N: usize>(points: &Value) -> [f64; N] {
    std::array::from_fn(|index| number(&points[index]["total_us"]))
}

#[test]
fn another_gpu_does_not_hasten_a_program_that_is_bound_by_its_host() {
    let study = format!("{DECODING} --vary profile=t4,a100,h100,h200");
    let points = points(&study, "");
    assert_eq!(each(&points, "current"), json!([false, false, true, false]));
    let [t4, a100, h100, h200] = totals(&points);
    assert_eq!(h100, total_us(DECODING));
    assert!(t4 >= a100 && a100 >= h100, "{points}");
    assert_near(h200, h100, 1.0);
    assert!(
        text(&format!("whatif {study}"), "").starts_with("Run `explain` first: the host takes")
    );
}

#[test]
fn a_written_program_keeps_the_host_of_the_named_machine() {
    let study = format!("{TRICKY}/host-computes.toml --vary profile=t4,h100,h200");
    let [t4, h100, h200] = totals(&points(&format!("{study} -p h100"), ""));
    assert_near(t4, h100, 0.01);
    assert_near(h200, h100, 0.01);
    assert!(json(&format!("whatif {study}"))["warnings"].to_string().contains("its own host"));
}

#[test]
fn faster_memory_does_not_raise_the_floor_below_the_samples() {
    let job = "--input 138MiB --output 121MiB --sample 1MiB=32us,4MiB=128us,138MiB=4416us";
    let plan = "--chunks 256 --streams 1 --recorded-on h100 -p h100";
    let [slow, fast] =
        totals(&points(&format!("{job} {plan} --vary gpu.memory_bandwidth=3TB/s,5TB/s"), ""));
    assert!(fast < slow);
}

#[test]
fn the_answer_says_whose_host_it_is() {
    let answer = |profile: &str| json(&format!("simulate {DECODING} -p {profile}"));
    assert!(answer("h200")["notes"].to_string().contains("the host stays as recorded"));
    let calibrated = Fitted::to("second-h100/probes");
    assert!(
        answer(&calibrated.to_string())["warnings"]
            .to_string()
            .contains("brings all of its machine")
    );
}

#[test]
#[ignore = "needs the folder that LANECAST_PROGRAM_TRACES names"]
fn pageable_weights_are_staged_by_the_recorded_host_on_any_gpu() {
    let (folder, times) = program_traces();
    let trace = format!("'{folder}/h200-weights-pageable.json.gz'");
    let [a100, h100, h200] = totals(&points(&format!("{trace} --vary profile=a100,h100,h200"), ""));
    assert_eq!(h200, total_us(&trace));
    assert_near(h200, number(&times["h200-weights-pageable"]["wall_us"]), 5.0);
    assert!(h200 <= h100 && h100 <= a100);
}

#[test]
fn a_floor_in_the_samples_does_not_grow_on_a_larger_gpu() {
    let job = format!("--pipeline {TRICKY}/level-samples.toml --chunks 32");
    let [t4, a100, h100] = totals(&points(&format!("{job} --vary profile=t4,a100,h100"), ""));
    assert_near(t4, 2100.0, 2.0);
    assert!(h100 <= a100 && a100 <= t4);
}

#[test]
fn half_the_sms_double_a_real_kernel_whether_set_or_varied() {
    let job = format!("{TRICKY}/real-kernel.toml -p h100");
    let set = total_us(&format!("{job} --set gpu.sms=66"));
    assert_near(set, 20_000.0, 1.0);
    assert_eq!(totals(&points(&format!("{job} --vary gpu.sms=66"), "")), [set]);
}

#[test]
fn a_kernels_name_does_not_make_it_a_product() {
    assert_near(total_us(&format!("{TRICKY}/named-bilinear.toml -p v100")), 34_000.0, 2.0);
}

#[test]
fn a_machine_that_cannot_run_the_job_is_a_row() {
    let points =
        points(&format!("{TRICKY}/too-much-shared-memory.toml --vary profile=t4,a100"), "");
    assert!(points[0]["cannot_run"].as_str().unwrap().contains("shared memory"));
    assert_eq!(each(&points, "rank"), json!([null, 1]));
    assert_near(number(&points[1]["total_us"]), 1000.0, 2.0);
}

#[test]
fn a_memset_needs_its_memory_and_a_t4_has_what_its_driver_reports() {
    let fits = points(&format!("{TRICKY}/fits-memset.toml --vary profile=t4,h100"), "");
    assert_eq!(each(&fits, "fits"), json!([false, true]));
    let on_t4 = |size: &str| {
        let memset = format!("version = 1\nops = [{{ op = 'memset', bytes = '{size}' }}]");
        points("- --vary profile=t4", &memset)[0]["fits"].take()
    };
    assert_eq!([on_t4("15360 MiB"), on_t4("15361 MiB")], [true, false]);
}

#[test]
fn a_trace_fits_the_gpu_that_it_ran_on_and_any_larger_one() {
    let points = points(&format!("{TRICKY}/h100-plain.json.gz --vary profile=t4,h100,h200"), "");
    assert_eq!(each(&points, "fits"), json!([null, true, true]));
}
