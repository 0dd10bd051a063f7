//! The costs of collectives, against published times and against nccl-tests.

use approx::assert_relative_eq;
use lanecast_model::{
    Bytes,
    CollectiveKind::{self, *},
    Collectives, Exchange, Fabric, Profile,
};
use lanecast_validation::{
    NcclTests,
    collectives::{Server, Sizes},
};

fn servers() -> Vec<Server> {
    Server::read_all("data/other-gpus".as_ref()).unwrap()
}

/// The figures of docs/accuracy.md.
#[test]
fn sizes_of_group_that_were_not_fitted_are_predicted() {
    let Sizes { large, all } =
        Sizes::of(&Vec::from_iter(servers().iter().flat_map(Server::held_out)));
    assert!(large < 10.0 && all < 10.0, "{large} and {all}");
}

#[test]
fn the_built_in_profiles_hold_the_fit() {
    for server in servers() {
        let built_in = Fabric::of(&server.profile);
        let fitted = Fabric { figures: server.fit(), ..built_in };
        for time in &server.times {
            assert_relative_eq!(
                built_in.time(time.exchange).ratio(fitted.time(time.exchange)),
                1.0,
                max_relative = 0.01
            );
        }
    }
}

/// A server that is slower than the H100's usual one.
fn slow_server() -> Fabric {
    let usual = Fabric::of(&Profile::built_in("h100").unwrap());
    let Collectives { latency, .. } = usual.figures;
    let figures = Collectives {
        latency: latency * 2,
        efficiency: 0.5,
        send_efficiency: 0.4,
        switch_efficiency: 0.3,
        ..usual.figures
    };
    Fabric { figures, ..usual }
}

/// What a version of nccl-tests that does not name its test would print on `fabric`.
fn output(fabric: &Fabric, kind: CollectiveKind, hosts: &[&str]) -> String {
    let gpus = hosts.len() as f64;
    let (reduction, root, on_link, in_place) = match kind {
        AllReduce => ("sum", -1, 2.0 * (gpus - 1.0) / gpus, "0"),
        ReduceScatter => ("sum", -1, (gpus - 1.0) / gpus, "0"),
        AllGather => ("none", -1, (gpus - 1.0) / gpus, "0"),
        AllToAll => ("none", -1, (gpus - 1.0) / gpus, "N/A"),
        Broadcast => ("none", 0, 1.0, "0"),
        SendReceive => ("sum", -1, 1.0, "N/A"),
    };
    let mut text =
        "# nThread 1 nGpus 1 minBytes 1024 maxBytes 1073741824 step: 2(factor)\n".to_owned();
    for (rank, host) in hosts.iter().enumerate() {
        text += &format!(
            "#  Rank  {rank} Group  0 Pid  71 on  {host} device  {rank} [0x18] NVIDIA H100 80GB HBM3\n"
        );
    }
    text +=
        "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n";
    text += "box:71:71 [0] NCCL INFO Connected all rings\n";
    for bytes in (10..=30).map(|power| 1_u64 << power) {
        let time =
            fabric.time(Exchange { kind, bytes: Bytes::new(bytes), gpus: gpus as u32 }).micros();
        let rate = bytes as f64 / time / 1e3;
        let times = format!("{time:.2} {rate:.2} {:.2}", rate * on_link);
        text += &format!(
            "  {bytes} {} float {reduction} {root} {times} 0 {times} {in_place}\r\n",
            bytes / 4
        );
    }
    text
}

fn fitted_to(text: &str, base: &str) -> Fabric {
    let (mut tests, mut profile) = (NcclTests::default(), Profile::built_in(base).unwrap());
    tests.read(text).unwrap();
    tests.fit(&mut profile).unwrap();
    Fabric::of(&profile)
}

#[test]
fn each_kind_of_test_is_recognised_and_predicts_another_size_of_group() {
    let server = slow_server();
    for kind in [AllReduce, ReduceScatter, AllGather, AllToAll, Broadcast, SendReceive] {
        let fitted = fitted_to(
            &[2, 8].map(|gpus| output(&server, kind, &vec!["box"; gpus])).concat(),
            "h100",
        );
        for bytes in [Bytes::kib(4), Bytes::mib(64)] {
            let exchange = Exchange { kind, bytes, gpus: 4 };
            assert_relative_eq!(
                fitted.time(exchange).ratio(server.time(exchange)),
                1.0,
                max_relative = 0.04
            );
        }
    }
}

#[test]
fn rates_beyond_pcie_show_a_bridge() {
    let server = slow_server();
    let fitted = fitted_to(&output(&server, AllReduce, &["box"; 2]), "l40s");
    let exchange = Exchange { kind: AllReduce, bytes: Bytes::mib(64), gpus: 2 };
    assert!(fitted.figures.direct);
    assert_relative_eq!(
        fitted.time(exchange).ratio(server.time(exchange)),
        1.0,
        max_relative = 0.04
    );
}

#[test]
fn a_test_that_says_nothing_of_one_server_is_refused() {
    let refusal = |text: &str| NcclTests::default().read(text).unwrap_err().to_string();
    let run_on = |hosts: &[&str]| output(&slow_server(), AllReduce, hosts);
    assert!(refusal(&run_on(&["one", "two"])).contains("across 2 hosts"));
    assert!(refusal(&run_on(&["one"])).contains("on one GPU"));
    let reduce = format!("# Collective test starting: reduce_perf\n{}", run_on(&["one"; 2]));
    assert!(refusal(&reduce).contains("reduce_perf"));
}
