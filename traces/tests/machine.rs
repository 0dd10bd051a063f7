//! What a derived profile takes from its trace.

use crate::common::*;
use lanecast_model::{Bandwidth, StreamId};
use lanecast_traces::{Overhead, Selection};
use serde_json::json;

const GB: u64 = 1_000_000_000;

#[track_caller]
fn assert_rate(rate: Bandwidth, gigabytes: f64) {
    assert!((rate.bytes_per_second() / 1e9 / gigabytes - 1.0).abs() < 0.01, "{rate}");
}

#[test]
fn the_gpu_is_the_one_that_ran_the_work() {
    let gpus = json!([
        { "id": 0, "name": "NVIDIA H100", "computeMajor": 9, "numSms": 132 },
        { "id": 1, "name": "Tesla T4", "computeMajor": 7, "computeMinor": 5, "numSms": 40 },
    ]);
    let events = with(kernel("k", 1, 1, 7, [10, 100]), json!({ "device": 1 }));
    let trace = json!({ "deviceProperties": gpus, "traceEvents": events });
    let profile = read(&trace, &Selection::default(), Overhead::Kept).unwrap().profile;
    assert_eq!(
        (&*profile.gpu.model, profile.gpu.sms * profile.gpu.blocks_per_sm),
        ("Tesla T4", 640)
    );
    assert!(!profile.source.guesses("gpu.sms"));
    assert!(replayed(&[events]).profile.source.guesses("gpu.sms"));
}

#[test]
fn a_peer_copy_keeps_its_rate_whichever_gpu_makes_it() {
    for (from, to, micros) in [(0, 1, 2700), (1, 0, 20_000)] {
        let peer = copy("PtoP (Device -> Device)", 1, 7, GB, [10, micros]);
        let trace = replayed(&[with(peer, json!({ "fromDevice": from, "toDevice": to }))]);
        assert_eq!(trace.profile.gpu.count, 2);
        assert_eq!(trace.profile.link.peer.is_some(), micros == 2700);
        assert!(!warns(&trace, "unexplained"));
    }
}

#[test]
fn both_directions_at_once_are_read_off_the_copies_that_overlap() {
    let (input, output) = ("HtoD (Pinned -> Device)", "DtoH (Device -> Pinned)");
    let alone =
        [copy(input, 1, 13, GB, [10, 20_000]), copy(output, 20_020, 14, GB, [20_030, 20_000])];
    assert!(replayed(&alone).profile.source.guesses("link.read_weight"));

    let together = [
        copy(input, 40_040, 13, GB, [40_050, 40_000]),
        copy(output, 40_045, 14, 8 * GB / 5, [40_055, 40_000]),
    ];
    let profile = replayed(&[alone, together].concat()).profile;
    assert_rate(profile.link.h2d(), 50.0);
    assert!((profile.link.read_weight - 25.0 / 40.0).abs() < 0.01);
    assert!(!profile.source.guesses("link.read_weight"));
}

#[test]
fn nsight_names_the_engines_and_the_default_stream() {
    let trace = from_tables(
        "
        CREATE TABLE StringIds (id, value);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (100, 9000, 0, 15), (9500, 9900, 0, 7);
        CREATE TABLE TARGET_INFO_CUDA_CONTEXT_INFO (nullStreamId);
        INSERT INTO TARGET_INFO_CUDA_CONTEXT_INFO VALUES (15);
        CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId);
        INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0);
        CREATE TABLE TARGET_INFO_GPU (id, name, computeMajor, smCount, asyncEngines);
        INSERT INTO TARGET_INFO_GPU VALUES (0, 'unused', 9, 132, 3), (1, 'used', 8, 34, 1);",
    );
    assert_eq!((&*trace.profile.gpu.model, trace.profile.copy.engines), ("used", 1));
    let streams: Vec<_> = trace.schedule.ops.iter().filter_map(|op| op.stream()).collect();
    assert_eq!(streams, [StreamId::DEFAULT, StreamId(7)]);
}
