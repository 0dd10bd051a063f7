//! Answers from traces: how they check themselves, and how near they come to true wall times.

use crate::common::*;
use serde_json::{Value, json};

const EAGER: &str = "traces/tests/recorded/decoding-eager.json.gz";
/// A program is bound by its GPU if a part of that is busy for more of the time than this.
const BUSY_PERCENT: f64 = 75.0;
/// The largest median of any set, to one decimal.
const MEDIAN_ERROR_PERCENT: f64 = 5.05;

/// Each trace in `folder` replays, and its estimate is held against the wall time in `times.json`.
fn assert_wall_times_are_predicted(folder: &str) {
    let path = std::path::Path::new(ROOT).join(folder).join("times.json");
    let times: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let (mut errors, mut held) = (Vec::new(), 0);
    for (name, times) in times.as_object().unwrap() {
        let trace = format!("'{folder}/{name}.json.gz'");
        let answer = json(&format!("simulate {trace}"));
        assert_near(
            number(&answer["replay"]["replayed_us"]),
            number(&answer["replay"]["recorded_us"]),
            3.0,
        );
        let Some(wall) = times["wall_us"].as_f64() else { continue };
        let total = number(&answer["total_us"]);
        let usage = json(&format!("explain {trace} --as-recorded"))["usage"].clone();
        let is_gpus = |part: &&Value| part["resource"].as_str().unwrap().starts_with("GPU");
        if list(&usage)
            .iter()
            .filter(is_gpus)
            .any(|part| number(&part["busy_percent"]) > BUSY_PERCENT)
        {
            assert_near(total, wall, 5.0);
        }
        errors.push((total / wall - 1.0).abs() * 100.0);
        held +=
            usize::from((number(&answer["low_us"])..=number(&answer["high_us"])).contains(&wall));
    }
    errors.sort_by(f64::total_cmp);
    let median = errors[(errors.len() - 1) / 2].midpoint(errors[errors.len() / 2]);
    println!(
        "{folder}: median {median:.1}%, worst {:.1}%, held {held} of {}",
        errors[errors.len() - 1],
        errors.len()
    );
    assert!(median <= MEDIAN_ERROR_PERCENT && held * 5 >= errors.len() * 4);
}

#[test]
fn programs_that_the_overhead_was_not_fitted_to_take_their_wall_times() {
    for host in ["h100", "h200"] {
        assert_wall_times_are_predicted(&format!("validation/data/profiled/{host}"));
    }
}

#[test]
#[ignore = "needs larger traces, in the folder that LANECAST_PROGRAM_TRACES names"]
fn so_do_larger_programs() {
    assert_wall_times_are_predicted(&std::env::var("LANECAST_PROGRAM_TRACES").unwrap());
}

#[test]
fn every_command_on_a_trace_gives_its_replay_and_takes_the_options_on_overhead() {
    let folder = tempfile::tempdir().unwrap();
    let import = format!("import {EAGER} -o '{}'", folder.path().join("s.json").display());
    let tune = "tune --trace validation/data/library-jobs/pipeline-gemm.json.gz".into();
    for line in [
        format!("simulate {EAGER}"),
        format!("explain {EAGER}"),
        format!("whatif {EAGER}"),
        import,
        tune,
    ] {
        let replay = &json(&format!("{line} --as-recorded"))["replay"];
        assert_near(number(&replay["replayed_us"]), number(&replay["recorded_us"]), 3.0);
        assert!(text(&format!("{line} --verbose"), "").contains("--wall-time"), "{line}");
    }
    assert_near(total_us(&format!("{EAGER} --wall-time 3.3ms")), 3300.0, 1.0);
    assert_near(total_us(&format!("{EAGER} --as-recorded")), 5790.0, 3.0);
    for line in [
        format!("{EAGER} --wall-time 3ms --as-recorded"),
        "examples/overlap.toml -p h100 --as-recorded".into(),
    ] {
        assert_eq!(run(&format!("simulate {line}"), "").status.code(), Some(2));
    }
}

/// Calls on one thread, each with what it ran: its category, name, time and arguments.
fn trace(work: &[(&str, &str, [u32; 2], Value)]) -> String {
    let events = work.iter().zip(1..).flat_map(|((category, name, [start, length], arguments), call)| {
        let mut arguments = arguments.clone();
        arguments["correlation"] = json!(call);
        [
            json!({ "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunch", "ts": 5 * call, "dur": 4, "args": arguments }),
            json!({ "ph": "X", "cat": category, "name": name, "ts": start, "dur": length, "args": arguments }),
        ]
    });
    json!({ "traceEvents": events.collect::<Vec<_>>() }).to_string()
}

#[test]
fn a_poor_replay_comes_first_with_its_place_and_widens_the_interval() {
    // No GPU runs the kernels of one stream side by side like this.
    let kernel = |name, time| ("kernel", name, time, json!({ "stream": 7 }));
    let impossible = trace(&[kernel("outer", [20, 10_000]), kernel("inner", [30, 5000])]);
    let said = text("explain -", &impossible).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(said.starts_with("The GPU's work spans 10 ms in the trace and 15 ms"), "{said}");
    assert!(said.contains("at inner"), "{said}");
    let answer: Value = serde_json::from_str(&text("simulate - --json", &impossible)).unwrap();
    assert!(number(&answer["low_us"]) < 10_000.0);
}

#[test]
fn no_finding_rests_on_a_guess_and_unexplained_time_is_named() {
    let thin_wave =
        trace(&[("kernel", "k", [20, 1000], json!({ "grid": [265], "block": [1024] }))]);
    assert!(!text("explain -", &thin_wave).contains("partial-wave"));
    assert!(text("explain - -p h100", &thin_wave).contains("partial-wave"));

    let held =
        trace(&[("kernel", "a", [20, 1000], json!({})), ("kernel", "b", [9020, 1000], json!({}))]);
    assert!(text("explain -", held).contains("leaves 8 ms of 10 ms (80%) unexplained"));
}

#[test]
fn a_file_of_another_kind_is_named_for_what_it_is() {
    let cases = [
        ("simulate model/profiles/h100.toml -p h100", "this is a profile"),
        ("simulate validation/data/h100-probes.json -p h100", "this is a measurement set"),
        ("simulate examples/video-pipeline.toml -p h100", "this is a pipeline"),
        (&format!("simulate examples/overlap.toml -p {EAGER}"), "this is a trace"),
    ];
    for (line, kind) in cases {
        let message = String::from_utf8(run(line, "").stderr).unwrap();
        assert!(message.contains(kind), "{line}: {message}");
    }
}

#[test]
fn findings_count_their_operations_by_origin_or_say_how_to_record_one() {
    let finding = &json(&format!("explain {EAGER}"))["findings"][0];
    let counts: Vec<f64> =
        list(&finding["sources"]).iter().map(|source| number(&source["count"])).collect();
    assert!(counts.is_sorted_by(|a, b| a >= b));
    assert_eq!(counts.iter().sum::<f64>(), number(&finding["operation_count"]));
    assert!(finding["sources"][0]["operator"].as_str().unwrap().starts_with("aten::"));

    let without_operators = text("explain traces/tests/pytorch/mlp512-eager.json.gz -v", "");
    assert!(
        without_operators.contains("ProfilerActivity.CPU") && !without_operators.contains("ops[")
    );
    let alike = text("explain traces/tests/pytorch/resnet18-pageable.json.gz", "");
    assert!(
        alike.contains("Where: 4 operations, such as pageable h2d copy of 73.5 MiB on stream 7.")
    );
    let many = text("explain traces/tests/pytorch/offload4k-serial.json.gz", "");
    assert!(many.contains("Where: 12 operations, such as h2d copy of 32 MiB on stream 7."));
}

#[test]
#[ignore = "needs larger traces, in the folder that LANECAST_PROGRAM_TRACES names"]
fn rewrites_predict_what_real_changes_saved() {
    let (folder, times) = program_traces();
    let rewrites_for = |change: &str| match change {
        "reduce-overhead" | "decode step as a graph, with a static cache" => "graph".into(),
        "one .item() at the end" | "no .item()" => "defer-reads".into(),
        "both directions overlapped" => "overlap".into(),
        "12 loader workers for 2" => "ready-data".into(),
        _ => change.replace(" and ", ","),
    };
    let mut changes = 0;
    for (name, times) in times.as_object().unwrap() {
        for (change, real) in times["changed_us"].as_object().into_iter().flatten() {
            let (wall, real, rewrites) =
                (number(&times["wall_us"]), number(real), rewrites_for(change));
            let predicted = total_us(&format!(
                "'{folder}/{name}.json.gz' --wall-time {wall}us --rewrite {rewrites}"
            ));
            println!("{name}, {rewrites}: predicted {predicted:.0} us, real {real:.0}");
            if real > 0.95 * wall {
                assert!(predicted >= 0.9 * wall);
            } else if rewrites == "ready-data" {
                // It promises the most that any loader could give.
                assert!(predicted <= real && predicted > real / 2.0);
            } else {
                assert_near(predicted, real, 20.0);
            }
            changes += 1;
        }
    }
    assert_eq!(changes, 15);
}

#[test]
#[ignore = "needs larger traces, in the folder that LANECAST_PROGRAM_TRACES names"]
fn the_plans_of_larger_programs_cure_their_true_faults() {
    let folder = std::env::var("LANECAST_PROGRAM_TRACES").unwrap();
    let cases = [
        ("h200-resnet50-jpeg", "ready-data", "num_workers"),
        ("h100-item-each-step", "defer-reads", "value.item()"),
        ("h200-resnet50-pageable", "pinned", "pin_memory=True"),
        ("h200-cache-serial", "overlap", "lanecast.torch.send_back("),
        ("h200-gpt-compiled", "graph", "reduce-overhead"),
        ("h200-llama-generate", "graph", "generate() cache_implementation"),
    ];
    for (name, rewrite, words) in cases {
        let first = &json(&format!("explain '{folder}/{name}.json.gz'"))["plan"]["steps"][0];
        let says = |part: &str| first[part].as_str().is_some_and(|text| text.contains(words));
        assert!(first["rewrite"] == rewrite && (says("change") || says("code")), "{first}");
    }
    let staging = json(&format!("explain '{folder}/h200-staging-needs-its-sync.json.gz'"));
    let drops_a_wait =
        |step: &Value| step["kind"] == "needless-sync" || step["kind"] == "host-stall";
    assert!(
        !list(&staging["findings"]).iter().chain(list(&staging["plan"]["steps"])).any(drops_a_wait)
    );
}
