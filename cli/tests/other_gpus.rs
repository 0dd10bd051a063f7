//! Other GPUs than the one of a recording: published times, prices, and what such a GPU lacks.

use serde_json::{Value, json};

use crate::common::*;

const PRODUCTS: &str = "examples/decoder-layer.toml";

#[test]
fn two_traces_from_an_h200_predict_the_published_times_of_whole_models() {
    let mut errors = Vec::new();
    for (model, times) in file("validation/data/other-gpus/models.json").as_object().unwrap() {
        let (gpus, times): (Vec<&str>, Vec<f64>) =
            times.as_object().unwrap().iter().map(|(gpu, time)| (&**gpu, number(time))).unzip();
        let trace = format!("validation/data/other-gpus/{model}.json.gz");
        let predicted = totals(&format!("{trace} --vary profile={}", gpus.join(",")), "");
        errors.extend(predicted.iter().zip(times).map(|(total, time)| (total / time - 1.0).abs()));
    }
    errors.sort_by(f64::total_cmp);
    assert!(errors.len() == 9 && errors[4] <= 0.1 && errors[8] <= 0.2, "{errors:?}");
}

#[test]
fn one_wave_of_narrow_tiles_is_bound_by_memory() {
    // It streams 235 MB in each of 16 kernels.
    let trace = format!("{TRICKY}/decode-gemm-in-graph.json.gz");
    let predicted = totals(&format!("{trace} --vary profile=h200,a100-80gb"), "");
    assert_near(predicted[0], 1200.0, 7.0);
    assert_near(predicted[1], 2600.0, 7.0);
}

#[test]
fn products_follow_the_tensor_cores_of_their_own_precision() {
    assert_near(total_us(&format!("{TRICKY}/dgemm.json.gz -p b200")), 163_000.0, 5.0);
    // At its peak an A100 would take 19 ms, and it sustains 82% of that.
    assert_near(total_us(&format!("{TRICKY}/h20.json.gz -p a100")), 19_000.0 / 0.82, 5.0);
}

#[test]
fn a_precision_that_a_gpu_lacks_is_named() {
    let warnings = json(&format!("simulate {TRICKY}/h20.json.gz -p t4"))["warnings"].to_string();
    assert!(warnings.contains("T4 has no bf16 tensor cores"), "{warnings}");
    let study = json(&format!("whatif {PRODUCTS} --vary profile=t4,l4"));
    assert!(study["points"][0]["cannot_run"].to_string().contains("no bf16"));
    assert_eq!(study["points"][1]["rank"], 1);
}

#[test]
fn every_command_takes_kernels_that_have_no_time() {
    let total = total_us(&format!("{PRODUCTS} -p l4"));
    assert_eq!(number(&json(&format!("explain {PRODUCTS} -p l4"))["total_us"]), total);
    assert_eq!(totals(&format!("{PRODUCTS} --vary profile=l4"), ""), [total]);
    assert_near(total_us(&format!("{PRODUCTS} -p l4 --set kernel.speed=2")), total / 2.0, 1.0);
    assert!(total_us(&format!("{PRODUCTS} -p l4 --set gpu.tensor_efficiency=0.2")) > 1.5 * total);
    assert_eq!(
        json(&format!("whatif {PRODUCTS} -p l4 --vary gpu.sms=29,58"))["warnings"],
        json!([])
    );
}

#[test]
fn a_jobs_cost_is_its_time_at_the_price_of_an_hour() {
    let study = json(&format!(
        "whatif {PRODUCTS} --vary profile=t4,l4,a100,h100 --price T4=0.01,l4=0.80,h100=3"
    ));
    let points = &study["points"];
    assert_eq!(each(points, "price_per_hour"), json!([0.01, 0.8, null, 3.0]));
    assert_eq!([&points[0]["cost"], &points[2]["cost"]], [&Value::Null; 2]);
    assert_near(number(&points[1]["cost"]), 0.8 * number(&points[1]["total_us"]) / 3.6e9, 1e-9);
    assert_eq!(study["cheapest"], json!({ "profile": "h100" }));
}

#[test]
fn prices_alone_name_the_machines_and_the_answer_leads_with_the_cheapest() {
    let line = format!("whatif {PRODUCTS} --price l4=0.05,h100=3");
    let answer = text(&line, "");
    assert!(answer.starts_with("Choose l4: it is the cheapest"), "{answer}");
    assert!(
        text(&format!("{line} --csv"), "")
            .lines()
            .next()
            .unwrap()
            .ends_with(",price_per_hour,cost")
    );
}

#[test]
fn a_machine_that_is_too_small_is_never_the_cheapest() {
    let large = json!({ "version": 1, "ops": [{ "op": "kernel", "operand_bytes": "40 GB" }] });
    let study = json_from("whatif - --price l4=0,h100=3", large.to_string());
    assert_eq!(study["cheapest"], json!({ "profile": "h100" }));
}

#[test]
fn a_mistaken_price_is_refused() {
    let cases = [
        ("l4=cheap", "`l4=cheap` is no price"),
        ("l4=0,80", "`80` is no price"),
        ("l4=-1", "is no price"),
        ("l4=NaN", "is no price"),
        ("l4=1,L4=2", "has two prices"),
        ("l4=1 --vary profile=t4,h100", "the varied profiles are t4, h100"),
    ];
    for (prices, words) in cases {
        assert_refused(&format!("whatif {PRODUCTS} --price {prices}"), "", words);
    }
}
