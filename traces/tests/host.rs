//! The host's time: where it went, and what of it is the profiler's.

use crate::common::*;
use lanecast_model::{Interval, Time};
use lanecast_traces::{Import, Overhead, Selection};
use serde_json::{Value, json};

/// 100 launches of one operator in another, 40 µs apart, with a wait for data before the 50th.
fn dispatching(loading: u32) -> Vec<Vec<Value>> {
    let launch = |n: u32| {
        let at = 100 + 40 * n + if n < 50 { 0 } else { loading };
        let operators =
            [event("cpu_op", "aten::linear", [at, 30]), event("cpu_op", "aten::mm", [at + 1, 28])];
        [operators.concat(), kernel("k", 1, at + 20, 7, [at + 28, 2])].concat()
    };
    (0..100).map(launch).collect()
}

fn width(trace: &Import) -> f64 {
    let interval = Interval::around(total(trace), &trace.schedule, &trace.profile);
    interval.high.ratio(interval.low)
}

#[test]
fn overhead_comes_out_of_dispatching_and_not_out_of_waiting_for_data() {
    let removed = |loading| {
        let [kept, estimated] = [Overhead::Kept, Overhead::Estimated]
            .map(|overhead| total(&with_overhead(&dispatching(loading), overhead)));
        kept - estimated
    };
    assert!(removed(0) > Time::from_micros(1000.0));
    assert!(removed(100_000) - removed(0) < Time::from_micros(100.0));
}

#[test]
fn a_wall_time_settles_the_estimate_unless_it_is_impossible() {
    let estimated = with_overhead(&dispatching(0), Overhead::Estimated);
    assert!(warns(&estimated, "--wall-time"));
    for wall in [1500.0, 3000.0, 5000.0] {
        let settled = with_overhead(&dispatching(0), Overhead::WallTime(Time::from_micros(wall)));
        assert_takes(total(&settled), wall);
        assert!(width(&settled) < width(&estimated) && !warns(&settled, "wall"));
    }
    let impossible = with_overhead(&dispatching(0), Overhead::WallTime(Time::from_micros(50.0)));
    assert!(
        warns(&impossible, "own time is used")
            && impossible.doubts.len() == 1
            && total(&impossible) == total(&estimated)
    );
}

#[test]
fn a_wall_time_does_not_make_the_host_the_limit_of_a_program_bound_by_its_gpu() {
    let launches: Vec<_> =
        (0..10).map(|n| kernel("k", 1, 1 + 100 * n, 7, [10 + 1001 * n, 1000])).collect();
    let trace = with_overhead(&launches, Overhead::WallTime(Time::from_micros(10_500.0)));
    assert_takes(total(&trace), 10_500.0);
    assert_takes(total_with_kernels_scaled(&trace, 0.5), 5250.0);
}

#[test]
fn operations_and_host_time_keep_where_they_come_from() {
    let name = format!("void long_name<{}>()", "Argument, ".repeat(50));
    let trace = replayed(&[
        event("python_function", "train.py(12): step", [0, 9000]),
        event("user_annotation", "load", [10, 5000]),
        event("user_annotation", "forward", [5010, 100]),
        event("python_function", "torch/nn/modules/linear.py(124): forward", [5015, 80]),
        event("cpu_op", "aten::linear", [5020, 50]),
        event("cpu_op", "aten::addmm", [5025, 40]),
        kernel(&name, 1, 5030, 7, [5040, 5]),
        event("user_annotation", "backward", [6000, 1000]),
        kernel("on autograd's thread", 2, 6500, 7, [6510, 5]),
    ]);
    let origins = |wanted: &str| -> Vec<String> {
        let ops =
            trace.schedule.thread_ops().flatten().filter(|op| op.to_string().starts_with(wanted));
        ops.filter_map(|op| Some(op.origin.as_ref()?.to_string())).collect()
    };
    assert_eq!(origins("long_name"), ["aten::linear in forward in step in train.py:12"]);
    assert_eq!(origins("on autograd"), ["backward in step in train.py:12"]);
    assert_eq!(origins("host work")[0], "load in step in train.py:12");
    assert!(trace.schedule.write(lanecast_model::Format::Json).unwrap().contains(&name));
}

#[test]
fn a_chosen_step_keeps_its_wait_for_data_and_not_the_backlog_of_the_step_before() {
    let events = [
        kernel("before", 1, 1, 7, [10, 50_000]),
        event("user_annotation", "ProfilerStep#2", [100, 9000]),
        kernel("own", 1, 8100, 7, [50_012, 1000]),
    ];
    let step = Selection { range: Some("ProfilerStep#2".into()), ..Selection::default() };
    let trace =
        read(&json!({ "traceEvents": events.concat() }), &step, Overhead::Estimated).unwrap();
    assert_takes(total(&trace), 9000.0);
}

#[test]
fn a_short_burst_on_tensor_cores_is_slower_in_a_loop() {
    let import =
        |name, length, overhead| with_overhead(&[kernel(name, 1, 10, 7, [20, length])], overhead);
    let (product, sum) = ("nvjet_tst_128x256_64x4", "reduce_kernel");
    let burst = import(product, 20_000, Overhead::Estimated);
    // Large products were measured to take 12 to 25% longer at the limit.
    assert!((22_400.0..25_000.0).contains(&total(&burst).micros()), "{}", total(&burst));
    assert!(warns(&burst, "power limit"));
    for (name, length) in [(product, 2_000_000), (sum, 20_000)] {
        let steady = import(name, length, Overhead::Estimated);
        assert_takes(total(&steady), length as f64);
        assert!(!warns(&steady, "power limit"));
    }

    let in_a_loop = Overhead::WallTime(Time::from_micros(25_000.0));
    assert_takes(total(&import(product, 20_000, in_a_loop)), 25_000.0);
    let lengthened = import(sum, 20_000, in_a_loop);
    assert!(warns(&lengthened, "kept as unexplained"));
    assert_takes(total(&lengthened), 25_000.0);
    assert_takes(total_with_kernels_scaled(&lengthened, 0.5), 15_000.0);
}

#[test]
fn a_wall_time_in_the_file_holds_for_the_whole_trace_unless_another_is_given() {
    let events =
        [kernel("sum", 1, 10, 7, [20, 10_000]), kernel("last", 1, 30, 7, [10_021, 1])].concat();
    let saved = |wall| json!({ "lanecast": { "wall_us": wall }, "traceEvents": events });
    let (whole, mut part) = (Selection::default(), Selection::default());
    part.time = Some(Time::ZERO..Time::from_micros(15.0));
    let takes = |selection, overhead| total(&read(&saved(11_000), selection, overhead).unwrap());
    assert_takes(takes(&whole, Overhead::Estimated), 11_000.0);
    assert_takes(takes(&part, Overhead::Estimated), 10_000.0);
    assert_takes(takes(&whole, Overhead::Kept), 10_000.0);
    let given = Overhead::WallTime(Time::from_micros(9000.0));
    assert_takes(takes(&whole, given), 9000.0);

    let refusal = read(&saved(-1), &whole, Overhead::Estimated).unwrap_err();
    assert!(refusal.to_string().contains("`lanecast.wall_us` must be above 0"), "{refusal}");
}

#[test]
fn whole_steps_have_their_hosts_last_work_and_none_from_before_or_after() {
    let step = |n: u32, launches: u32| {
        let at = 1000 + 5000 * n;
        let kernels =
            (0..launches).flat_map(|k| kernel("k", 1, at + 10 * k, 7, [at + 2001 + 101 * k, 100]));
        event("user_annotation", &format!("ProfilerStep#{n}"), [at, 5000])
            .into_iter()
            .chain(kernels)
            .collect()
    };
    let backlog =
        with(event("kernel", "before", [1001, 2000]), json!({ "correlation": 5, "stream": 7 }));
    let events = [backlog, step(0, 4), step(1, 4), step(2, 4), step(3, 1), step(4, 0)];
    let trace =
        from_events(&events, &Selection { whole_steps: true, ..Selection::default() }).unwrap();
    assert_eq!((trace.steps, trace.operations), (Some(3), 12));
    assert_takes(total(&trace), 15_000.0);
}

#[test]
fn a_librarys_function_is_named_beside_the_users_and_no_folder_is() {
    let frames = [
        "/home/ada/work/run.py(9): main",
        "/home/ada/env/lib/python3.12/site-packages/accelerate/hooks.py(358): pre_forward",
        "accelerate/utils/memory.py(40): clear_device_cache",
        "torch/cuda/memory.py(212): empty_cache",
    ];
    let mut events: Vec<_> = (0..)
        .zip(frames)
        .map(|(n, name)| event("python_function", name, [n, 90 - 2 * n]))
        .collect();
    events.extend([
        event("user_annotation", "read /home/ada/a.bin", [5, 50]),
        kernel("k", 1, 10, 7, [20, 5]),
    ]);
    let launch =
        replayed(&events).schedule.ops.into_iter().find(|op| op.kernel().is_some()).unwrap();
    assert_eq!(
        launch.origin.unwrap().to_string(),
        "read a.bin in clear_device_cache of accelerate in main in run.py:9"
    );
}
