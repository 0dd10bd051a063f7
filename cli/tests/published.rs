//! The studies of examples/published/README.md, against the figures that others published.

use crate::common::*;

fn ms(example: &str, profile: &str) -> f64 {
    total_us(&format!("examples/published/{example}.toml --profile {profile}")) / 1e3
}

fn tuned(pipeline: &str, options: &str) -> serde_json::Value {
    json(&format!("tune --pipeline examples/published/{pipeline}-pipeline.toml {options}"))
}

/// The times from one chunk of 64 MiB down to chunks of 64 KiB.
fn sweep(options: &str) -> Vec<f64> {
    let tuning = tuned("9800gx2", &format!("--chunks 1,2,4,8,16,32,64,128,1024 {options}"));
    list(&tuning["curve"]).iter().map(|point| number(&point["total_us"]) / 1e3).collect()
}

#[test]
fn chunked_overlap_on_a_9800_gx2() {
    let overlapped = "--streams 1024 --order breadth";
    let rows: [(Vec<f64>, &[f64]); 3] = [
        (
            sweep(&format!("-p 9800gx2-driver2.3 {overlapped}")),
            &[101., 78., 66., 61., 59., 56., 105., 105.],
        ),
        (
            sweep(&format!("-p 9800gx2 {overlapped}")),
            &[101., 78., 66., 61., 59., 56., 63., 79., 157.],
        ),
        (sweep("-p 9800gx2 --streams 1"), &[101., 101., 101., 101., 101., 102., 103., 104., 129.]),
    ];
    for (simulated, published) in &rows {
        for (index, (&simulated, &published)) in simulated.iter().zip(*published).enumerate() {
            assert_near(simulated, published, if index <= 5 { 10.0 } else { 20.0 });
        }
    }
    assert!(rows[1].0[8] > rows[2].0[8], "at 64 KiB, overlap is slower than none");
    for profile in ["9800gx2", "9800gx2-driver2.3"] {
        assert_eq!(tuned("9800gx2", &format!("-p {profile}"))["best"]["chunk_bytes"], 2 << 20);
    }
}

#[test]
fn launch_overhead_and_the_gain_from_fusing() {
    let seconds = |example| ms(example, "examples/published/opencl-profile.toml") / 1e3;
    assert_near(seconds("launch-overhead"), 11.43, 5.0);
    assert_near(seconds("launch-empty"), 4.56, 5.0);
    assert_near(seconds("launch-no-images") - 0.45, (4.56 - 0.45) / 2.0, 5.0);
    assert_near(
        seconds("launch-overhead") / seconds("launch-fused"),
        (73.05 + 41.0) / (73.05 + 4.1),
        5.0,
    );
}

#[test]
fn both_directions_at_once() {
    let slowdown = |profile| ms("copy-both-ways", profile) / ms("copy-one-way", profile);
    assert_near(slowdown("gtx280"), 2.0, 10.0);
    assert_near(slowdown("c2050"), 1.0, 10.0);
    assert_near(ms("zero-copy-one-way", "c1060"), 6.9, 10.0);
    assert_near(ms("zero-copy-both-ways", "c1060"), 9.5, 10.0);
    assert_near(64e3 / ms("copy-pageable", "c1060"), 3800.0, 10.0);
}

#[test]
fn two_gtx_480s_behind_an_x58() {
    for (example, rates) in [
        ("one-gpu", [5729., 6173.]),
        ("two-gpus", [8225., 6175.]),
        ("two-gpus-zero-copy", [8211., 6161.]),
    ] {
        for (direction, published) in ["h2d", "d2h"].into_iter().zip(rates) {
            assert_near(
                1024e3 / ms(&format!("{example}-{direction}"), "gtx480-x58-dual"),
                published,
                5.0,
            );
        }
    }
}

#[test]
fn no_gain_past_18_streams_on_gf100() {
    let [one, eighteen, more] =
        ["streams-1", "streams-18", "streams-36"].map(|example| ms(example, "c2050"));
    assert!(eighteen < 0.8 * one);
    assert_near(more, eighteen, 1.0);
}

#[test]
fn issue_order_across_generations() {
    for (gpu, serial, orders) in [
        ("c1060", 12.92, [13.64, 8.85]),
        ("c2050", 9.98, [5.74, 7.60]),
        ("k20c", 7.10, [3.97, 3.97]),
    ] {
        let tuning = tuned(gpu, &format!("-p {gpu} --chunks 4 --streams 4 --order depth,breadth"));
        assert_eq!(list(&tuning["candidates"]).len(), 2);
        for (candidate, published) in list(&tuning["candidates"]).iter().zip(orders) {
            assert_near(
                number(&candidate["total_us"]) / number(&tuning["serial_us"]),
                published / serial,
                15.0,
            );
        }
    }
}

#[test]
fn the_unequal_duplex_of_an_a100() {
    let (gigabytes, both) =
        (1.073_741_824, json("simulate examples/published/a100-duplex.toml -p a100"));
    let (output_done, total) =
        (number(&both["syncs_us"][0]) / 1e6, number(&both["total_us"]) / 1e6);
    let alone = gigabytes / ms("one-gpu-h2d", "a100") * 1e3;
    assert!((25.0..=26.0).contains(&alone));
    assert!((24.0..=25.0).contains(&(gigabytes / output_done)));
    assert!((11.0..=13.0).contains(&((gigabytes - alone * (total - output_done)) / output_done)));
}

/// The GB/s of `bytes` in the time of an example.
fn rate(bytes: f64, example: &str, profile: &str) -> f64 {
    bytes / ms(example, profile) / 1e6
}

fn written(ops: &str, profile: &str) -> serde_json::Value {
    let answer =
        text(&format!("simulate - --json -p {profile}"), format!("version = 1\nops = [{ops}]"));
    serde_json::from_str(&answer).unwrap()
}

/// When the example's sync returns, and how long it runs on, in microseconds.
fn stages(example: &str, profile: &str) -> [f64; 2] {
    let answer = json(&format!("simulate examples/published/{example}.toml -p {profile}"));
    let first = number(&answer["syncs_us"][0]);
    [first, number(&answer["total_us"]) - first]
}

#[test]
fn two_a100s_under_one_switch_share_its_rate() {
    assert_near(rate(1_073_741_824.0, "two-gpus-h2d", "a100-x8"), 25.5, 15.0);
}

#[test]
fn a_small_copy_waits_behind_a_large_one_unless_a_kernel_makes_it() {
    let profile = "a100 --set link.h2d_efficiency=0.58";
    assert_near(stages("small-behind-large", profile)[0], 12_000.0, 15.0);
    assert!(stages("small-by-kernel", profile)[0] < 100.0);
}

#[test]
fn a_ninth_stream_overlaps_only_with_more_connections() {
    let time = |streams: u32, profile| {
        let kernel = |stream| {
            format!("{{ op = 'kernel', stream = {stream}, blocks = 1, threads = 32, block_time = '1 ms' }},").repeat(4)
        };
        number(&written(&(1..=streams).map(kernel).collect::<String>(), profile)["total_us"])
    };
    assert_near(time(8, "a100"), 4000.0, 15.0);
    assert!(time(9, "a100") > 6000.0);
    assert_near(time(32, "a100 --set queues.count=32"), 4000.0, 15.0);
}

#[test]
fn a_call_for_each_small_block() {
    assert_near(rate(2_560_000.0, "copy-each-block", "h100"), 0.11, 15.0);
}

#[test]
fn nvlink_c2c_is_bound_by_host_memory_both_ways() {
    let gibibyte = 1_073_741_824.0;
    assert_near(rate(gibibyte, "one-gpu-h2d", "gh200"), 359.0, 15.0);
    assert_near(rate(gibibyte, "one-gpu-d2h", "gh200"), 377.0, 15.0);
    assert_near(rate(gibibyte, "a100-duplex", "gh200"), 172.0, 15.0);
}

#[test]
fn peer_copies_with_and_without_peer_access() {
    assert_near(rate(1e9, "peer-one-way", "h100-x8"), 376.0, 15.0);
    assert_near(rate(1e9, "peer-one-way", "h100-x8 --set link.peer_access=false"), 37.0, 15.0);
    let two = "rtx4090 --set gpu.count=2";
    assert_near(rate(2e9, "peer-both-ways", two), 25.8, 15.0);
    assert_near(
        rate(2e9, "peer-both-ways", &format!("{two} --set link.peer_access=true")),
        41.4,
        15.0,
    );
}

#[test]
fn memory_on_the_near_and_the_far_node() {
    for (profile, published) in
        [("v100", [12.2, 12.9]), ("examples/published/far-node-profile.toml", [3.8, 2.5])]
    {
        for (micros, published) in stages("in-then-out", profile).into_iter().zip(published) {
            assert_near(33_554.432 / micros, published, 15.0);
        }
    }
}

#[test]
fn pageable_and_pinned_input_on_a_desktop() {
    for (mebibytes, pageable) in [(1.0, 13.7), (4.0, 17.1), (16.0, 18.4), (64.0, 12.9)] {
        let rate = |memory| {
            let copy = format!(
                "{{ op = 'copy', direction = 'h2d', bytes = '{mebibytes} MiB', memory = '{memory}' }}"
            );
            mebibytes * 1048.576 / number(&written(&copy, "rtx4090")["total_us"])
        };
        assert_near(rate("pageable"), pageable, 15.0);
        assert_near(rate("pinned"), if mebibytes == 1.0 { 22.5 } else { 23.9 }, 15.0);
    }
}
