//! What-if studies: other GPUs against measurements, and what the answers say of themselves.

use crate::common::*;
use serde_json::{Value, json};

const RESNET: &str = "traces/tests/pytorch/resnet18-prefetch.json.gz";
const DECODING: &str = "traces/tests/recorded/decoding-eager.json.gz";
const BOTH_WAYS: [(&str, &str); 2] = [("h100", "h200"), ("h200", "h100")];

#[track_caller]
fn assert_predicts(trace: &str, gpu: &str, wall: &Value) {
    let (point, wall) = (&points(&format!("'{trace}' --vary profile={gpu}"), "")[0], number(wall));
    assert_near(number(&point["total_us"]), wall, 10.0);
    assert!(
        (number(&point["low_us"])..=number(&point["high_us"])).contains(&wall),
        "{trace}: {point}"
    );
    assert_near(total_us(&format!("'{trace}' -p {gpu}")), number(&point["total_us"]), 1e-6);
}

/// A trace in `validation/data`, and its wall time.
fn recorded(folder: &str, gpu: &str, case: &str) -> (String, Value) {
    let folder = format!("validation/data/{folder}/{gpu}");
    let times = file(&format!("{folder}/times.json"));
    (format!("{folder}/{case}.json.gz"), times[case]["wall_us"].clone())
}

#[test]
fn an_h100s_traces_predict_an_h200_and_the_other_way_round() {
    let cases = [
        ("profiled", "large-convolutions.plain"),
        ("profiled", "streamed-products.plain"),
        ("profiled", "graph-decoding.plain"),
        ("paired", "wide-transformer.shapes"),
        ("paired", "spectral-solver.plain"),
        ("paired", "large-decoding.plain"),
        ("paired", "retrieval.plain"),
        ("paired", "compiled-blocks.plain"),
    ];
    for (folder, case) in cases {
        for (from, to) in BOTH_WAYS {
            assert_predicts(&recorded(folder, from, case).0, to, &recorded(folder, to, case).1);
        }
    }
}

#[test]
fn a_short_trace_is_corrected_for_the_power_limit_and_its_wall_time_settles_that() {
    for (from, to) in BOTH_WAYS {
        let [(trace, own), (_, wall)] =
            [from, to].map(|gpu| recorded("paired", gpu, "long-attention.plain"));
        let unsettled = json(&format!("simulate {trace} -p {to}"));
        assert_near(total_us(&format!("{trace} -p {from}")), number(&own), 8.0);
        let interval = number(&unsettled["low_us"])..=number(&unsettled["high_us"]);
        assert!(interval.contains(&number(&wall)));
        assert_near(total_us(&format!("{trace} -p {to} --wall-time {own}us")), number(&wall), 10.0);
    }
}

#[test]
#[ignore = "needs the folder that LANECAST_PROGRAM_TRACES names"]
fn so_do_those_of_the_larger_programs() {
    let (folder, times) = program_traces();
    for program in ["field-update", "resnet-large-batch"] {
        for (from, to) in BOTH_WAYS {
            let wall = &times[format!("{to}-{program}")]["wall_us"];
            assert_predicts(&format!("{folder}/{from}-{program}.json.gz"), to, wall);
        }
    }
}

#[test]
fn a_t4_is_many_times_slower_unless_kernel_times_are_kept() {
    let study = format!("{RESNET} --vary profile=t4,h100,h200");
    let scaled = points(&study, "");
    assert!(number(&scaled[0]["low_us"]) > 4.0 * number(&scaled[1]["high_us"]));
    assert_eq!(each(&scaled, "current"), json!([false, true, false]));
    assert_eq!(each(&scaled, "rank"), json!([3, 1, 1]));
    assert!(text(&format!("whatif {study}"), "").contains("The prediction cannot tell it from"));

    let kept = totals(&format!("{study} --keep-kernel-times"), "");
    assert!(kept[0] < 2.0 * kept[1]);
    assert_near(total_us(&format!("{RESNET} -p t4 --keep-kernel-times")), kept[0], 1e-6);
}

#[test]
fn an_imported_schedule_moves_as_its_trace_does() {
    let folder = tempfile::tempdir().unwrap();
    let schedule = folder.path().join("resnet.json");
    text(&format!("import {RESNET} -o '{}'", schedule.display()), "");
    let moved = total_us(&format!("'{}' -p a100", schedule.display()));
    assert_near(moved, total_us(&format!("{RESNET} -p a100")), 0.01);
}

#[test]
fn samples_are_taken_to_be_from_the_named_profile() {
    // The kernels move 2.9 GB in each millisecond, so memory bounds them.
    let job = "--input 1450MB --output 1450MB --sample 1450MB=1ms --chunks 1 -p h100";
    let vary = "--vary gpu.memory_bandwidth=2.906TB/s,290.6GB/s";
    let [usual, starved] = totals(&format!("{job} {vary}"), "")[..] else { panic!() };
    assert_near(starved - usual, 9000.0, 10.0);
    let kept = totals(&format!("{job} {vary} --keep-kernel-times"), "");
    assert_eq!(kept, [usual; 2]);

    let tuned = |options| {
        let job = job.replace("-p h100", options);
        number(
            &json(&format!("tune {job} --set gpu.memory_bandwidth=290.6GB/s"))["best"]["total_us"],
        )
    };
    assert_near(tuned("-p h100 --recorded-on h100"), starved, 0.01);
    assert_near(tuned("-p h100"), starved, 0.01);
    assert_near(tuned("-p h100 --keep-kernel-times"), usual, 0.01);
}

#[test]
fn kernel_times_from_no_named_machine_are_kept_with_a_warning() {
    let answer = json("whatif --input 1MB --output 1MB --kernel-time 1s --vary profile=t4,h100");
    assert!(answer["warnings"].to_string().contains("nothing says where they were taken"));
    for point in list(&answer["points"]) {
        assert_near(number(&point["total_us"]), 1e6, 1.0);
        assert_eq!(point["current"], false);
    }
}

#[test]
fn a_faster_host_shortens_its_own_work_and_its_calls() {
    let turns = r#"version = 1
        ops = [{ op = "repeat", count = 1000, ops = [
          { op = "host", time = "6 us" }, { op = "kernel", time = "1 us" },
        ] }]"#;
    // A launch costs this host 4.1 µs.
    let times = totals("- -p h100 --vary host.speed=1,2", turns);
    assert_near(times[0], 10_100.0, 1.0);
    assert_near(times[1], 5050.0, 1.0);
    let refusal = run("whatif - -p h100 --vary host.speed=1e-6", turns).stderr;
    assert!(String::from_utf8(refusal).unwrap().contains("host.speed: `1e-6` is not"));
    assert_eq!(points(DECODING, "")[0]["values"], json!({ "host.speed": "2" }));
}

#[test]
fn kernel_speed_leaves_collectives_alone() {
    let collective = "version = 1\nops = [{ op = 'kernel', time = '5 ms', opaque = true }]";
    let times = totals("- -p h100 --vary kernel.speed=1,4", collective);
    assert_eq!(times[0], times[1]);
}

#[test]
fn a_point_says_whether_it_fits() {
    let large = "version = 1\nbuffers = [{ name = 'w', bytes = '60 GB' }]\nops = []";
    let study = points("- --vary profile=t4,h100", large);
    assert_eq!(
        (each(&study, "fits"), each(&study, "rank")),
        (json!([false, true]), json!([null, 1]))
    );
    assert!(
        String::from_utf8(run("simulate - -p t4", large).stderr).unwrap().contains("does not fit")
    );

    let job = "--input 1GB --output 1GB --kernel-time 5ms --resident 60GB --vary profile=t4,h100";
    assert_eq!(each(&points(job, ""), "fits"), json!([false, true]));
}

#[test]
fn a_trace_fits_by_its_memory_records_and_without_them_only_where_it_ran() {
    let fits = |setting| {
        let trace = format!("validation/data/profiled/h100/k-means.{setting}.json.gz");
        each(&points(&format!("{trace} --vary gpu.memory=16MiB,4GiB,100GiB"), ""), "fits")
    };
    assert_eq!(fits("memory"), json!([false, true, true]));
    assert_eq!(fits("plain"), json!([null, null, true]));
}

#[test]
fn upgrades_stay_within_what_can_exist() {
    let steps = |set: &str| -> Vec<String> {
        let upgrades = points(&format!("examples/overlap.toml -p h100 {set}"), "");
        list(&upgrades)
            .iter()
            .flat_map(|upgrade| list(&upgrade["steps"]))
            .map(|step| step["values"].to_string())
            .collect()
    };
    let at_the_top = steps("--set link.generation=6 --set queues.count=32");
    assert!(!at_the_top.iter().any(|step| step.contains("link") || step.contains("queues")));
    let narrow = steps("--set link.lanes=8").join(" ");
    assert!(narrow.contains("PCIe 6.0 x16") && !narrow.contains("x32"), "{narrow}");
}

#[test]
fn a_shared_links_name_keeps_its_case() {
    let study = "examples/published/one-gpu-h2d.toml -p - --vary shared.Switch.h2d=5GB/s,10GB/s";
    let times = totals(study, "version = 1\nextends = 'h100'\nshared.Switch.h2d = '5 GB/s'");
    assert_near(times[0] / times[1], 2.0, 0.1);
}

#[test]
fn a_recording_runs_on_a_smaller_gpu_and_says_how_kernels_are_treated() {
    let trace = "traces/tests/pytorch/offload4k-serial.json.gz --as-recorded";
    assert!(!json(&format!("simulate {trace}"))["warnings"].to_string().contains("Kernel times"));
    let kept = json(&format!("simulate {trace} -p t4 --keep-kernel-times"));
    assert!(
        kept["warnings"].to_string().contains("Kernel times are kept as recorded on NVIDIA H100")
    );
    // Twelve copies of 32 MiB at 12.4 GB/s, and 7.7 ms of kernels.
    assert_near(number(&kept["total_us"]), 40_200.0, 2.0);
}
