//! What a program pays once is told from what it pays in each step.

use crate::common::*;
use lanecast_model::{Op, Role, Time};
use serde_json::{Value, json};

/// A loop whose batches take these microseconds to come. Gives its time in one-off waits.
fn waited_once(waits: impl IntoIterator<Item = u32>) -> Time {
    let (mut events, mut at) = (Vec::new(), 0);
    for wait in waits {
        let fetch = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__";
        events.push(event("user_annotation", fetch, [at, wait]));
        events.push(kernel("k", 1, at + wait + 2000, 7, [at + wait + 2010, 5]));
        at += wait + 2020;
    }
    let ops = replayed(&events).schedule.ops;
    ops.iter().filter(|op| op.role().is_some_and(Role::is_one_off)).filter_map(Op::host_time).sum()
}

#[test]
fn each_workers_first_batch_is_paid_once() {
    assert_takes(waited_once([20_000, 25_000].into_iter().chain([100; 20])), 45_000.0);
}

#[test]
fn a_loader_that_never_catches_up_has_no_such_batch() {
    assert_takes(waited_once([60_000, 100].into_iter().chain([50_000, 100].repeat(10))), 0.0);
}

#[test]
fn a_librarys_own_upload_belongs_to_its_first_call() {
    // The profiler records the copy, and not the driver's call behind it.
    let upload = with(
        event("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", [20_000, 500]),
        json!({ "correlation": 20_000, "stream": 7, "bytes": 4_000_000 }),
    );
    let transform = |start: u32, length: u32| {
        let launch = start + length - 10;
        [
            event("cpu_op", "aten::fft_rfft2", [start, length]),
            kernel("fft", 1, launch, 7, [launch + 8, 20]),
        ]
        .concat()
    };
    let trace =
        replayed(&[transform(0, 50_000), upload, transform(50_100, 50), transform(50_200, 50)]);
    let copy = trace.schedule.ops.iter().find(|op| op.copy().is_some()).unwrap();
    assert!(copy.origin.as_ref().is_some_and(|origin| origin.first_use));
}

fn first_use_time(events: &[Vec<Value>]) -> Time {
    let ops = replayed(events).schedule.ops;
    let first_uses =
        ops.iter().filter(|op| op.origin.as_ref().is_some_and(|origin| origin.first_use));
    first_uses
        .filter_map(|op| op.host_time().or(op.kernel().map(|kernel| kernel.work.time())))
        .sum()
}

fn convolution((start, length, blocks): (u32, u32, u32)) -> Vec<Value> {
    let launch = start + length - 10;
    let mut ran = kernel("fprop", 1, launch, 7, [launch + 8, 20]);
    ran[1]["args"]["grid"] = json!([blocks]);
    [event("cpu_op", "aten::conv2d", [start, length]), ran].concat()
}

#[test]
fn a_plan_for_another_shape_is_a_first_use_too() {
    let calls = [(0, 50, 8), (100, 30_050, 16), (30_200, 50, 8), (30_300, 50, 16)];
    assert_takes(first_use_time(&calls.map(convolution)), 30_000.0);
}

#[test]
fn so_is_all_of_a_later_call_that_loads_code() {
    let mut events = [(0, 50, 8), (100, 30_050, 8), (30_200, 50, 8)].map(convolution).to_vec();
    assert_takes(first_use_time(&events), 0.0);
    events.push(event("overhead", "Runtime Triggered Module Loading", [20_000, 5000]));
    assert_takes(first_use_time(&events), 30_000.0);
}

#[test]
fn so_are_the_kernels_that_a_compiler_tries_out() {
    let mut events = vec![
        kernel("k", 1, 1, 7, [10, 50]),
        event("cpu_op", "CachingAutotuner.benchmark_all_configs", [100, 10_000]),
    ];
    events.extend((0..5).map(|n| kernel("k", 1, 200 + 1000 * n, 7, [210 + 1000 * n, 900])));
    events.push(kernel("k", 1, 10_200, 7, [10_210, 900]));
    assert_takes(first_use_time(&events), 10_000.0 + 5.0 * 900.0);
}
