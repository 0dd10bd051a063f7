//! Profiles from nvbandwidth's output. The figures are made up.

use approx::assert_relative_eq;
use lanecast_model::{Bytes, Op, Profile, Schedule, Transfer, simulate};
use lanecast_validation::{BandwidthEstimate, estimate_from_nvbandwidth};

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
    let profile = estimate(&output, "a100").profile;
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
    assert_duplex(&estimate(&output, "gh200").profile, [140, 130]);
}

#[test]
fn other_text_is_refused() {
    let error =
        estimate_from_nvbandwidth("Running late.", &Profile::built_in("a100").unwrap(), "theirs")
            .unwrap_err();
    assert!(error.to_string().contains("host_to_device_memcpy_ce"));
}

fn estimate(output: &str, base: &str) -> BandwidthEstimate {
    estimate_from_nvbandwidth(output, &Profile::built_in(base).unwrap(), "theirs").unwrap()
}

fn one_way(rates: &str) -> [(&'static str, &str); 2] {
    [("host_to_device_memcpy_ce", rates), ("device_to_host_memcpy_ce", rates)]
}

#[test]
fn a_test_that_is_cut_short_is_left_out_with_a_warning() {
    let whole = text(&one_way("25.5 25.5"));
    let table = whole.rfind(" 0  25.5").unwrap();
    for end in table - 10..whole.rfind("SUM").unwrap() {
        let BandwidthEstimate { profile, warnings, .. } = estimate(&whole[..end], "a100");
        assert_relative_eq!(profile.link.d2h().bytes_per_second(), 25.5e9, max_relative = 1e-6);
        assert!(warnings[0].contains("cut short in device_to_host_memcpy_ce"));
    }
    assert_eq!(estimate(&whole, "a100").warnings, [""; 0]);
}

#[test]
fn the_rates_overrule_the_bases_kind_of_link() {
    let link = |rates, base| estimate(&text(&one_way(rates)), base).profile.link;
    assert_eq!(link("55.1 55.2", "a100").generation, 5);
    assert_eq!(link("12.3 12.3", "h100").generation, 3);
    let from_c2c = link("25 25", "gh200");
    assert_eq!((from_c2c.generation, from_c2c.bandwidth), (4, None));
    let beyond_pcie = link("360 360", "a100");
    assert!(beyond_pcie.bandwidth.is_some() && beyond_pcie.h2d_efficiency < 1.0);
}

#[test]
fn the_bases_switches_stand_until_the_figures_refute_them() {
    let with_all_at = |rates| {
        let tests = [&one_way("25 25")[..], &[("host_to_all_memcpy_ce", rates)]].concat();
        estimate(&text(&tests), "a100-x8")
    };
    let (halved, whole) = (with_all_at("12.5 12.5"), with_all_at("25 25"));
    assert!(halved.profile.shared.contains_key("switch") && halved.warnings.is_empty());
    assert!(whole.profile.shared.is_empty() && whole.warnings.is_empty());
}

#[test]
fn all_gpus_both_ways_are_reproduced_and_an_odd_gpu_is_a_warning() {
    let others = [
        ("host_to_device_bidirectional_memcpy_ce", "52 52"),
        ("device_to_host_bidirectional_memcpy_ce", "34 34"),
        ("host_to_all_bidirectional_memcpy_ce", "33 33"),
        ("all_to_host_bidirectional_memcpy_ce", "22 22"),
    ];
    let output = text(&[&one_way("55 55")[..], &others].concat());
    let alike = estimate(&output, "h100");
    assert_eq!(alike.profile.shared["host"].both_ways, "110 GB/s".parse().ok());
    assert_eq!(alike.warnings, [""; 0]);
    let odd = estimate(&output.replace("22 22", "16 28"), "h100").warnings;
    assert!(
        odd[0].contains("all_to_host_bidirectional_memcpy_ce (21.7 for 16.0 to 28.0 GB/s)"),
        "{odd:?}"
    );
}

fn on(gpu: &str) -> BandwidthEstimate {
    let tests = text(&one_way("25 25"));
    estimate(&format!("Device 0: {gpu} (0:18:0)\n{tests}Waived: \n"), "a100")
}

#[test]
fn the_output_names_the_gpu_and_tells_whether_it_has_peer_access() {
    let (known, unknown) = (on("NVIDIA L40S"), on("NVIDIA A800"));
    assert_eq!((known.profile.gpu.sms, known.profile.link.peer_access), (142, false));
    assert_eq!(unknown.profile.gpu.model, "NVIDIA A800");
    assert!(unknown.warnings[0].contains("size and arithmetic"));
}

#[test]
fn a_gpu_has_its_own_memory_and_not_that_of_a_base_of_the_same_family() {
    let larger = on("NVIDIA A100-SXM4-80GB");
    assert_eq!(larger.profile.gpu.memory.get(), 80 << 30);
    assert!(larger.warnings.is_empty(), "{:?}", larger.warnings);
}

#[test]
fn another_product_of_a_known_family_is_said_to_be_guessed() {
    let card = on("NVIDIA H100 NVL");
    assert_eq!(card.profile.gpu.model, "NVIDIA H100 NVL");
    assert!(card.profile.source.guesses("gpu.memory_bandwidth"));
    assert!(card.warnings[0].contains("are taken from NVIDIA H100 80GB HBM3."));
}
