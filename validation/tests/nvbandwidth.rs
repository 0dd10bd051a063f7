//! Profiles from nvbandwidth's output. The figures are made up.

use approx::assert_relative_eq;
use lanecast_model::{Bytes, Op, Profile, Schedule, Transfer, simulate};
use lanecast_validation::from_nvbandwidth;

fn text(tests: &[(&str, &str)]) -> String {
    let table = |(name, row): &(&str, &str)| {
        format!(
            "Running {name}.\r\nmemcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)\r\n   0   1\r\n 0  {row}\r\n\r\nSUM {name} 1\r\n\r\n"
        )
    };
    "nvbandwidth Version: v0.8\r\n\r\n".to_owned() + &tests.iter().map(table).collect::<String>()
}

/// The rates in GB/s of two copies, one each way, that end together if the rates are as `expected`.
fn assert_duplex(profile: &Profile, expected: [u64; 2]) {
    let [input, output] = expected.map(|rate| Bytes::new(rate * 1_000_000_000));
    let outcome = simulate(
        &Schedule::new([
            Transfer::h2d(1, input).into(),
            Transfer::d2h(2, output).into(),
            Op::sync_stream(2),
        ]),
        profile,
    )
    .unwrap();
    assert_relative_eq!(outcome.syncs[0].micros(), 1e6, max_relative = 0.01);
    assert_relative_eq!(outcome.total.micros(), 1e6, max_relative = 0.01);
}

#[test]
fn text_output_sets_the_rates_alone_both_ways_and_for_all_gpus() {
    let output = text(&[
        ("host_to_device_memcpy_ce", "25.0 25.0"),
        ("device_to_host_memcpy_ce", "26.0 N/A"),
        ("host_to_device_bidirectional_memcpy_ce", "12.0 12.0"),
        ("device_to_host_bidirectional_memcpy_ce", "24.0 24.0"),
        ("host_to_all_memcpy_ce", "15.0 15.0"),
    ]);
    let profile = from_nvbandwidth(&output, &Profile::built_in("a100").unwrap(), "theirs").unwrap();
    assert_relative_eq!(profile.link.h2d().bytes_per_second(), 25e9, max_relative = 1e-6);
    assert_eq!((profile.gpu.count, profile.shared["host"].h2d), (2, "30 GB/s".parse().ok()));
    assert_duplex(&profile, [12, 24]);
}

#[test]
fn json_output_with_a_halved_duplex_becomes_a_limit_of_host_memory() {
    let tests = [
        ("host_to_device", 300),
        ("device_to_host", 320),
        ("host_to_device_bidirectional", 140),
        ("device_to_host_bidirectional", 130),
    ];
    let tests = tests.map(|(name, rate)| format!(r#"{{"name": "{name}_memcpy_ce", "status": "Passed", "bandwidth_matrix": [["{rate}"]]}}"#));
    let output = format!(
        r#"{{"nvbandwidth": {{"testcases": [{}, {{"name": "other", "status": "Waived"}}]}}}}"#,
        tests.join(",")
    );
    assert_duplex(
        &from_nvbandwidth(&output, &Profile::built_in("gh200").unwrap(), "theirs").unwrap(),
        [140, 130],
    );
}

#[test]
fn other_text_is_refused() {
    let error = from_nvbandwidth("Running late.", &Profile::built_in("a100").unwrap(), "theirs")
        .unwrap_err();
    assert!(error.to_string().contains("host_to_device_memcpy_ce"));
}
