//! Each process numbers its own calls and GPUs.

use crate::common::*;
use lanecast_traces::Selection;
use serde_json::{Value, json};

/// Ten launches and their kernels of `length`, on the process's GPU 0, under these `pid`s.
fn rank([host, gpu]: [Value; 2], start: u32, length: u32) -> Vec<Value> {
    let launch = |n: u32| {
        let mut events = kernel("k", 1, 1 + 10 * n, 7, [start + 10 + (length + 1) * n, length]);
        events[0]["ts"] = json!(start + 1 + 10 * n);
        (events[0]["pid"], events[1]["pid"]) = (host.clone(), gpu.clone());
        events
    };
    (0..10).flat_map(launch).collect()
}

#[test]
fn merged_ranks_keep_their_own_calls_and_gpus() {
    let labelled = [["[A] 9", "[A] 0"], ["[B] 9", "[B] 0"]].map(|pids| pids.map(Value::from));
    let numbered = [[100, 0], [200, 1]].map(|pids| pids.map(Value::from));
    for [first, second] in [labelled, numbered] {
        let trace = replayed(&[rank(first, 0, 100), rank(second, 500, 300)]);
        assert_eq!((trace.profile.gpu.count, trace.schedule.threads.len()), (2, 1));
        assert_takes(total(&trace), 500.0 + 3000.0);
        assert_takes(total_with_kernels_scaled(&trace, 0.5), 500.0 + 1500.0);
    }
}

#[test]
fn a_rank_that_starts_later_keeps_its_distance() {
    let mut waking = event("user_annotation", "step", [0, 900]);
    waking[0]["pid"] = json!(100);
    let ranks = [(100, 0, 1000), (200, 1, 3000)]
        .map(|(host, gpu, start)| rank([json!(host), json!(gpu)], start, 100));
    let trace = replayed(&[&[waking], &ranks[..]].concat());
    assert_takes(total(&trace), 2000.0 + 1000.0);
}

#[test]
fn ranks_whose_gpus_cannot_be_told_apart_are_refused() {
    let ranks = [100, 200].map(|host| rank([json!(host), json!(0)], host, 100));
    let refusal = from_events(&ranks, &Selection::default()).unwrap_err().to_string();
    assert!(refusal.contains("cannot be told apart"), "{refusal}");
}

#[test]
fn nsight_says_which_gpu_is_each_processs_first() {
    let gpus_of = |second_gpu: u32| {
        let trace = from_tables(&format!(
            "CREATE TABLE StringIds (id, value);
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, globalPid);
            INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (100, 900000, 0, 7, 5 << 24), (200, 900000, 0, 7, 6 << 24);
            CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
            INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (2, 0, 5), ({second_gpu}, 0, 6);"
        ));
        assert_takes(total(&trace), 900.0);
        trace.profile.gpu.count
    };
    assert_eq!([3, 2].map(gpus_of), [2, 1]);
}
