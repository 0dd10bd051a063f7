//! Records that the profiler lost are counted, and their time is kept.

use crate::common::*;
use serde_json::Value;

fn without_first_kernels(mut events: Vec<Vec<Value>>, count: usize) -> Vec<Vec<Value>> {
    for launch in events.iter_mut().take(count) {
        launch.retain(|event| event["cat"] != "kernel");
    }
    events
}

#[test]
fn lost_kernels_take_the_time_that_the_host_waited_for_them() {
    let step = |n: u32| {
        let at = 1 + 500 * n;
        [kernel("k", 1, at, 7, [at + 6, 400]), long_call("cudaStreamSynchronize", [at + 5, 402])]
            .concat()
    };
    let trace = replayed(&without_first_kernels((0..10).map(step).collect(), 6));
    assert!(warns(&trace, "6 of 10 launches have no kernel"));
    assert_takes(total(&trace), 4900.0);
    assert_takes(total_with_kernels_scaled(&trace, 0.5), 2900.0);
}

#[test]
fn or_the_time_that_later_kernels_waited() {
    let queued = (0..10).map(|n| kernel("k", 1, 1 + 10 * n, 7, [7 + 401 * n, 400])).collect();
    assert_takes(total(&replayed(&without_first_kernels(queued, 6))), 4010.0);
}

#[test]
fn a_launch_into_a_capture_is_not_lost() {
    let trace = replayed(&[
        call("cudaStreamBeginCapture", 1, 1),
        call("cudaLaunchKernel", 1, 10),
        call("cudaStreamEndCapture", 1, 20),
        kernel("k", 1, 30, 7, [36, 100]),
    ]);
    assert!(trace.operations == 1 && !warns(&trace, "no kernel"));
}
