//! `offload` and `whatif` on layer files, and against plans that were measured on an H200.

use serde_json::{Value, json};

use crate::common::*;

const LLAMA: &str = "examples/llama-layers.toml";

struct Measured {
    pass_us: f64,
    predicted: Value,
    /// The best plan with as much memory.
    pick_us: f64,
}

fn data_of(model: &str) -> Value {
    file(&format!("validation/data/offload/{model}.json"))
}

fn measured(model: &str) -> Vec<Measured> {
    let data = data_of(model);
    let layers =
        json!({ "version": 1, "recorded_on": "h200", "layers": data["layers"] }).to_string();
    let predict = |plan: &Value| {
        let resident =
            Vec::from_iter(list(&plan["resident"]).iter().map(Value::to_string)).join(",");
        let line =
            format!("offload - -p h200 --resident '{resident}' --buffers {}", plan["buffers"]);
        json_from(&line, &layers)["best"].take()
    };
    let predictions: Vec<Value> = list(&data["plans"]).iter().map(predict).collect();
    let caps =
        Vec::from_iter(predictions.iter().map(|plan| plan["device_bytes"].to_string())).join(",");
    let picks = totals(&format!("- -p h200 --keep-kernel-times --vary gpu.memory={caps}"), &layers);
    let plans = list(&data["plans"]).iter().zip(predictions).zip(picks);
    plans
        .map(|((plan, predicted), pick_us)| Measured {
            pass_us: number(&plan["pass_us"]),
            predicted,
            pick_us,
        })
        .collect()
}

#[test]
fn measured_plans_are_predicted_and_only_a_quicker_host_beats_the_pick() {
    let [llama, two_kinds, convnext] = ["llama-prefill", "two-kinds", "convnext"].map(measured);
    let all = || llama.iter().chain(&two_kinds).chain(&convnext);
    let error = |plan: &Measured| (number(&plan.predicted["pass_us"]) / plan.pass_us - 1.0).abs();
    let mut errors: Vec<f64> = all().map(error).collect();
    errors.sort_by(f64::total_cmp);
    assert!(
        errors[errors.len() / 2] <= 0.025 && errors[errors.len() * 9 / 10] <= 0.15,
        "{errors:?}"
    );
    let is_inside = |plan: &&Measured| {
        (number(&plan.predicted["low_us"])..=number(&plan.predicted["high_us"]))
            .contains(&plan.pass_us)
    };
    assert!(all().filter(is_inside).count() * 100 >= 85 * errors.len());

    let beats_the_pick = |plan: &&Measured| plan.pick_us > 1.05 * plan.pass_us;
    assert_eq!(llama.iter().chain(&two_kinds).filter(beats_the_pick).count(), 0);
    // Some of ConvNeXt's do. Its host's speed wandered by half, and they took less than the same
    // host did with all layers resident.
    let resident = number(&data_of("convnext")["all_resident_us"]);
    assert!(convnext.iter().filter(beats_the_pick).all(|plan| plan.pass_us < resident));
}

#[test]
fn the_printed_options_give_the_same_plan_and_its_schedule_has_no_race() {
    let line = format!("offload {LLAMA} -p h200 --device-memory 5GiB");
    let (printed, best) = (text(&line, ""), json(&line)["best"].take());
    let options = printed.lines().find(|line| line.contains("--resident")).unwrap();
    assert_eq!(json(&format!("{line} {options}"))["best"], best);
    let explanation = json_from("explain - -p h200", text(&format!("{line} --emit -"), ""));
    assert_eq!(explanation["findings"], json!([]));
    assert_eq!(explanation["memory"]["device_bytes"], best["device_bytes"]);
}

#[test]
fn the_memory_that_is_said_to_be_enough_is_the_least_that_costs_under_five_percent() {
    let line = format!("offload {LLAMA} -p h200");
    let answer = json(&line);
    let enough = answer["enough"]["device_bytes"].as_u64().unwrap();
    let cost = |cap: u64| {
        number(&json(&format!("{line} --device-memory {cap}"))["best"]["pass_us"])
            / number(&answer["all_resident_us"])
    };
    assert!(cost(enough) <= 1.05 && cost(enough - 1) > 1.05);
}

#[test]
fn the_power_limit_never_makes_streaming_faster_than_keeping_all_resident() {
    let answer = json(&format!("offload {LLAMA} -p h200"));
    let resident = number(&answer["all_resident_us"]);
    assert!(resident > 1.05 * 12.0 * 3390.0);
    assert!(list(&answer["curve"]).iter().all(|plan| number(&plan["pass_us"]) >= resident));
}

#[test]
fn whatif_plans_again_on_each_machine() {
    let points =
        points(&format!("{LLAMA} -p h200 --device-memory 5GiB --vary link.generation=4,6"), "");
    for (point, generation) in list(&points).iter().zip([4, 6]) {
        let alone = json(&format!(
            "offload {LLAMA} -p h200 --device-memory 5GiB --set link.generation={generation}"
        ));
        assert_eq!(point["placement"], alone["best"]);
    }
    assert_eq!(each(&each(&points, "placement"), "bound"), json!(["link", "gpu"]));
}

#[test]
fn layers_with_shapes_take_what_their_kernels_cost_on_each_gpu() {
    let product = "product = { m = 4096, n = 16384, k = 4096, precision = 'bf16' }";
    let layers = format!(
        "version = 1\nlayers = [{{ count = 200, weights = '128 MiB', kernels = [{{ {product} }}] }}]"
    );
    let schedule = format!(
        "version = 1\nops = [{{ op = 'repeat', count = 200, ops = [{{ op = 'kernel', {product} }}] }}]"
    );
    let points = points("- --vary profile=t4,l4,h100", &layers);
    assert!(
        points[0]["cannot_run"]
            .as_str()
            .unwrap()
            .starts_with("layers[0].kernels[0]: Tesla T4 has no bf16")
    );
    // 25 GiB of weights fit only the H100.
    assert!(points[1]["placement"]["buffers"] != 0 && points[2]["placement"]["buffers"] == 0);
    for (point, whole) in
        list(&points)[1..].iter().zip(totals("- --vary profile=l4,h100", &schedule))
    {
        assert_near(number(&point["total_us"]), whole, 1.0);
    }
}

#[test]
fn a_cap_that_is_too_small_is_told_the_least_that_would_do() {
    let line = |cap| format!("offload {LLAMA} -p h200 --device-memory {cap}");
    assert_refused(&line("2433MiB"), "", "the least that would do is 2434 MiB");
    assert_eq!(json(&line("2434MiB"))["best"]["buffers"], 1);
    let points = points(&format!("{LLAMA} -p h200 --vary gpu.memory=2GiB,4GiB"), "");
    assert_eq!(each(&points, "fits"), json!([false, true]));
}

#[test]
fn mistakes_are_named_with_their_place() {
    let cases = [
        ("", "layers: there is no layer that runs"),
        ("{ time = '1ms' }", "layers[0]: missing field `weights`"),
        ("{ weights = 1 }", "layers[0]: missing field `time`"),
        ("{ weights = 1, time = '1ms', count = 0 }", "layers[0].count: must be at least 1"),
        ("{ weights = 1, time = '1ms', count = 99999999999 }", "over the limit of 10000 layers"),
        ("{ same_weights_as = 0, time = '1ms' }", "0 is no earlier layer"),
        ("{ weights = 1, time = '1ms', kernels = [{ time = '1ms' }] }", "not both"),
        (
            "{ weights = 1, kernels = [{ op = 'record', event = 'a' }] }",
            "layers[0].kernels[0]: a layer holds only",
        ),
        ("{ weights = 1, kernels = [{ time = '1ms', reads = ['a'] }] }", "layers[0].kernels[0]"),
    ];
    for (layer, cause) in cases {
        assert_refused("offload - -p h200", &format!("version = 1\nlayers = [{layer}]"), cause);
    }
    let options = [
        ("--resident 12", "the layers count from 0 to 11"),
        ("--resident 0-99999999999999", "layer 12 cannot be resident"),
        ("--resident 3-1", "no list of layers"),
        ("--resident 1 --buffers 0", "need at least 1 buffer"),
        ("--resident 0-9 --buffers 2 --device-memory 5GiB", "the least that would do is 6680 MiB"),
    ];
    for (option, cause) in options {
        assert_refused(&format!("offload {LLAMA} -p h200 {option}"), "", cause);
    }
    assert_refused(&format!("simulate {LLAMA} -p h200"), "", "this is a layer file");
    assert_refused("offload examples/weights.toml -p h200", "", "this is a schedule");
}

fn streams_weights(trace: &str) -> bool {
    json(&format!("explain {trace}"))["streamed_weights"].is_object()
}

#[test]
fn explain_points_to_offloading_for_weights_and_not_for_batches() {
    let weights = "traces/tests/pytorch/offload4k-serial.json.gz";
    assert!(
        streams_weights(weights)
            && text(&format!("explain {weights}"), "").contains("lanecast.torch.offload(")
    );
    assert!(!streams_weights("traces/tests/pytorch/resnet18-pageable.json.gz"));
}

#[test]
#[ignore = "needs the larger traces"]
fn it_does_so_among_larger_programs_too() {
    let (programs, libraries) =
        (program_traces().0, std::env::var("LANECAST_LIBRARY_TRACES").unwrap());
    assert!(streams_weights(&format!("{libraries}/h200-accelerate-offload.json.gz")));
    assert!(streams_weights(&format!("{programs}/h200-weights-pageable.json.gz")));
    for other in ["cache-serial", "jax"] {
        assert!(!streams_weights(&format!("{programs}/h200-{other}.json.gz")), "{other}");
    }
}
