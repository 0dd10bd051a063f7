//! Advice promises only what a program could get.

use crate::common::*;
use lanecast_library::model::{Action, Format, Schedule};
use serde_json::{Value, json};

fn explained(name: &str, gpu: &str) -> Value {
    json(&format!("explain {TRICKY}/{name}.toml -p {gpu}"))
}

fn explained_unrolled(name: &str) -> Value {
    let text = std::fs::read_to_string(format!("{ROOT}/{TRICKY}/{name}.toml")).unwrap();
    let mut schedule = Schedule::parse(&text, Format::Toml).unwrap();
    for op in std::mem::take(&mut schedule.ops) {
        match &op.action {
            Action::Repeat { count, ops } => {
                schedule.ops.extend((0..*count).flat_map(|_| ops.clone()))
            }
            _ => schedule.ops.push(op),
        }
    }
    json_from("explain - -p h100", schedule.write(Format::Toml).unwrap())
}

#[test]
fn a_graph_does_not_do_the_hosts_own_work() {
    // A thousand steps of 199 µs.
    assert!(number(&explained("host-computes", "h100")["plan"]["total_us"]) >= 199_000.0);
    assert!(total_us(&format!("{TRICKY}/host-computes.toml -p h100 --rewrite graph")) >= 199_000.0);
}

#[test]
fn a_second_buffer_is_advised_only_where_it_fits() {
    let [small, large] = ["t4", "a100"].map(|gpu| explained("prefetch-does-not-fit", gpu));
    assert_eq!(each(&large["plan"]["steps"], "rewrite"), json!(["prefetch"]));
    assert_eq!([&small["findings"], &small["plan"]["steps"]], [&json!([]); 2]);
    assert_eq!(each(&small["left_out"], "rewrite"), json!(["prefetch"]));
    assert!(small["left_out"][0]["reason"].as_str().unwrap().contains("20 GB of device memory"));
}

#[test]
fn data_that_is_larger_than_the_host_is_not_pinned() {
    let answer = json(&format!("tune --pipeline {TRICKY}/two-terabytes.toml -p h100"));
    for plan in list(&answer["candidates"]).iter().chain([&answer["best"]]) {
        assert!(number(&plan["device_bytes"]) <= 86e9 && number(&plan["pinned_bytes"]) <= 275e9);
    }
    assert!(answer["assumptions"].to_string().contains("cannot be pinned"));
}

#[test]
fn a_loop_gets_the_advice_of_its_unrolled_form() {
    for name in ["false-race", "loop-vs-unrolled", "pinned-adds-race"] {
        let [written, unrolled] =
            [explained(name, "h100"), explained_unrolled(name)].map(|answer| {
                let mut kinds = list(&each(&answer["findings"], "kind")).to_vec();
                kinds.dedup();
                (kinds, each(&answer["left_out"], "rewrite"), number(&answer["plan"]["total_us"]))
            });
        assert_eq!((written.0, written.1), (unrolled.0, unrolled.1), "{name}");
        assert_near(written.2, unrolled.2, 0.1);
    }
    assert_eq!(explained("false-race", "h100")["findings"], json!([]));
}

#[test]
fn an_unsafe_fix_is_mentioned_with_its_reason() {
    let said = text(&format!("explain {TRICKY}/pinned-adds-race.toml -p h100"), "");
    assert!(said.contains("Left out: `pinned`") && said.contains("would add a race"), "{said}");
}

#[test]
fn tune_speaks_only_of_chunk_counts_that_it_tried() {
    let said =
        text("tune -p h100 --input 256MiB --output 256MiB --kernel-time 5ms --chunks 32", "");
    assert!(!said.contains("neighbour") && !said.contains("within 5%"), "{said}");
}

#[test]
fn workers_are_advised_only_if_a_batch_takes_longer_to_make_than_to_take_from_them() {
    let saving = |making: &str, memory: &str| {
        let schedule = format!(
            r#"version = 1
            ops = [{{ op = "repeat", count = 10, ops = [
              {{ op = "host", time = "{making}", origin = {{ role = "loader" }} }},
              {{ op = "copy", direction = "h2d", bytes = "1 KiB", memory = "{memory}" }},
            ] }}]"#
        );
        let findings = json_from("explain - -p h100", schedule)["findings"].take();
        let finding = list(&findings).iter().find(|finding| finding["rewrite"] == "ready-data");
        finding.map(|finding| (number(&finding["saving_us"]) / 1000.0).round())
    };
    // Taking one costs 2 ms, or 0.4 ms if it is pinned.
    assert_eq!(saving("1 ms", "pageable"), None);
    assert_eq!(saving("5 ms", "pageable"), Some(30.0));
    assert_eq!(saving("1 ms", "pinned"), Some(6.0));
}
