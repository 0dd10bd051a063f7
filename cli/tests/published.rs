//! The studies of docs/published.md, against the figures that others published.

mod common;

use common::*;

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
