//! The advice of `tune` and `explain`, and predictions from traces, against measurements.

use std::collections::BTreeMap;

use crate::common::*;

fn findings(example: &str, options: &str) -> Vec<(String, f64)> {
    let explanation = json(&format!("explain examples/{example}.toml {options}"));
    list(&explanation["findings"])
        .iter()
        .map(|finding| (finding["kind"].as_str().unwrap().into(), number(&finding["saving_us"])))
        .collect()
}

#[test]
fn the_chunk_count_that_tune_picks_was_measured_near_the_best() {
    let mut sweeps: BTreeMap<String, BTreeMap<u64, f64>> = BTreeMap::new();
    for (name, time) in
        measured_us("h100-programs").into_iter().filter(|(name, _)| name.contains("-pinned/"))
    {
        let (sweep, chunks) = name.strip_prefix("pipeline/").unwrap().split_once('/').unwrap();
        sweeps.entry(sweep.into()).or_default().insert(chunks.parse().unwrap(), time);
    }
    let loss = |(name, times): (&String, &BTreeMap<u64, f64>)| {
        let [input, output, kernel, streams, order, _] = name.split('-').collect::<Vec<_>>()[..]
        else {
            panic!("{name}")
        };
        let job = format!(
            "--input {} --output {} --kernel-time {} --streams {}",
            &input[2..],
            &output[3..],
            &kernel[1..],
            &streams[1..]
        );
        let picked = json(&format!("tune -p h100 {job} --order {order}"))["best"]["chunks"]
            .as_u64()
            .unwrap();
        times[&picked] / times.values().copied().fold(f64::MAX, f64::min) - 1.0
    };
    let losses: Vec<f64> = sweeps.iter().map(loss).collect();
    println!("{losses:?}");
    assert_eq!(losses.len(), 5);
    assert!(
        losses.iter().all(|&loss| loss <= 0.07) && losses.iter().sum::<f64>() / 5.0 <= 0.01,
        "{losses:?}"
    );
}

#[test]
fn the_true_cause_comes_first_and_the_cure_removes_it() {
    let cases = [
        ("pageable-read-back", "h100", "pageable-copy"),
        ("default-stream", "h100", "default-stream"),
        ("copy-behind-copy", "h100", "copy-behind-copy"),
        ("small-copies", "h100", "small-copies"),
        ("launch-bound", "h100", "launch-bound"),
        ("needless-sync", "h100", "needless-sync"),
        ("partial-wave", "h100", "partial-wave"),
        ("late-inputs", "h100", "issue-order"),
        ("shared-switch", "a100-x8", "shared-link"),
        ("first-use", "h100", "first-use"),
        ("input-pipeline", "h100", "input-pipeline"),
        ("host-stall", "h100", "host-stall"),
        ("allocation-stall", "h100", "allocation-stall"),
        ("data-race", "h100", "data-race"),
    ];
    for (example, profile, kind) in cases {
        let [before, after] = ["", "-cured"]
            .map(|end| findings(&format!("findings/{example}{end}"), &format!("-p {profile}")));
        assert_eq!(before[0].0, kind);
        assert!(after.iter().all(|(other, _)| other != kind), "{example}");
    }
    assert_eq!(findings("findings/shared-queue", "-p h100")[0].0, "shared-queue");
    assert!(
        findings("findings/shared-queue", "-p h100 --set queues.count=32")
            .iter()
            .all(|(kind, _)| kind != "shared-queue")
    );
    for profile in ["a100", "gh200"] {
        assert_eq!(findings("findings/both-ways", &format!("-p {profile}"))[0].0, "shared-link");
    }
    assert_eq!(findings("findings/issue-order", "-p c1060")[0].0, "issue-order");
    assert_eq!(
        json("explain examples/findings/data-race-cured.toml -p h100")["memory"]["device_bytes"],
        116_000_000
    );
}

#[test]
fn well_made_programs_get_no_findings() {
    for example in ["overlap", "weights-ring", "findings/both-ways", "findings/needless-sync-cured"]
    {
        assert_eq!(findings(example, "-p h100"), []);
    }
}

#[test]
fn predicted_savings_were_measured_on_a_gpu() {
    let profile = Fitted::to("second-h100/probes");
    let mut times: BTreeMap<String, f64> =
        measured_us("second-h100/findings").into_iter().collect();
    // This cure is a setting of the driver, so it was measured in a process of its own.
    times.insert("findings/shared-queue-cured".into(), measured_us("second-h100/findings-32")[0].1);
    let mut misses = Vec::new();
    for (example, before) in times.iter().filter(|(name, _)| !name.ends_with("-cured")) {
        let explanation = json(&format!("explain examples/{example}.toml -p {profile}"));
        let predicted = number(&explanation["findings"][0]["saving_us"]);
        let measured = before - times[&format!("{example}-cured")];
        println!(
            "{example}: {before:.0} us; saving predicted {predicted:.0}, measured {measured:.0}"
        );
        if (predicted / measured - 1.0).abs() > 0.15 {
            let interval = number(&explanation["high_us"]) - number(&explanation["low_us"]);
            assert!(
                (predicted - measured).abs() <= interval,
                "{example} is off by more than {interval} us"
            );
            misses.push(example);
        }
    }
    assert!(misses.len() <= 1, "{misses:?}");
}

#[test]
fn one_variants_trace_predicts_anothers_wall_time() {
    let cases = [
        ("pytorch", "resnet18-pageable", "pinned", "resnet18-pinned"),
        ("pytorch", "resnet18-pageable", "pinned,prefetch", "resnet18-prefetch"),
        ("pytorch", "offload4k-serial", "prefetch", "offload4k-overlapped"),
        ("pytorch", "mlp512-eager", "graph", "mlp512-graph"),
        ("recorded", "training-pageable", "pinned", "training-pinned"),
        ("recorded", "training-pageable", "pinned,prefetch", "training-prefetch"),
        ("recorded", "decoding-eager", "graph", "decoding-graph"),
    ];
    for (folder, trace, rewrites, variant) in cases {
        let wall = number(&file(&format!("traces/tests/{folder}/wall_us.json"))[variant]);
        let predicted =
            total_us(&format!("traces/tests/{folder}/{trace}.json.gz --rewrite {rewrites}"));
        println!("{variant}: predicted {predicted:.0} us, wall {wall:.0}");
        assert_near(predicted, wall, 10.0);
    }
}

#[test]
fn an_idle_gpu_without_a_cure_gets_its_reason() {
    let schedule = r#"version = 1
        ops = [{ op = "repeat", count = 4, ops = [
          { op = "host", time = "20 ms", origin = { function = "decode", file = "io.py:3" } },
          { op = "host", time = "5 ms" },
          { op = "kernel", time = "1 ms" },
        ] }]"#;
    assert!(
        text("explain - -p h100", schedule)
            .contains("Shorten the host's time in decode in io.py:3")
    );
    let answer: serde_json::Value =
        serde_json::from_str(&text("explain - -p h100 --json", schedule)).unwrap();
    let times: Vec<f64> =
        list(&answer["host"]).iter().map(|share| number(&share["time_us"])).collect();
    assert_eq!(times, [80_000.0, 20_000.0]);
}

#[test]
fn a_saving_too_small_for_a_plan_is_still_given() {
    let schedule = r#"version = 1
        ops = [
          { op = "copy", direction = "h2d", bytes = "1 GB", memory = "pageable" },
          { op = "kernel", time = "10 s" },
        ]"#;
    let said = text("explain - -p h100", schedule);
    assert!(said.contains("Found nothing to change"), "{said}");
    assert!(said.contains("Too small a share to advise: --rewrite pinned saves"), "{said}");
}

#[test]
fn a_named_finding_or_a_missed_budget_fails_the_command() {
    // Ten waits of 30 ms, and then the last kernel of 10 ms.
    let status = |options: &str| {
        let output =
            run(&format!("explain examples/findings/input-pipeline.toml -p h100 {options}"), "");
        (output.status.code(), output.stdout.is_empty())
    };
    assert_eq!(status("--fail-on pageable-copy,first-use --budget 320ms"), (Some(0), false));
    assert_eq!(status("--fail-on first-use,input-pipeline"), (Some(1), false));
    assert_eq!(status("--budget 300ms"), (Some(1), false));
    assert_eq!(status("--fail-on nonsense"), (Some(2), true));
}

#[test]
fn pytorch_gets_the_line_to_call_and_what_to_check() {
    let line = "explain traces/tests/recorded/training-pageable.json.gz";
    let steps = json(line)["plan"]["steps"].clone();
    assert_eq!([&steps[0]["rewrite"], &steps[1]["rewrite"]], ["pinned", "prefetch"]);
    assert!(list(&steps).iter().all(|step| step["check"].as_str().unwrap().contains("Check")));
    let code = steps[1]["code"].as_str().unwrap();
    assert!(code.contains("lanecast.torch.prefetched(") && code.lines().count() == 2);
    assert!(text(line, "").contains(&format!("\n{code}")));
}
