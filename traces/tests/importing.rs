//! What an import makes of a trace.

use crate::common::*;
use lanecast_model::{Op, Time, simulate};
use lanecast_traces::Selection;
use serde_json::json;

#[test]
fn a_wait_without_a_record_is_inferred_and_responds_to_a_change() {
    let events = [
        kernel("first", 1, 10, 7, [20, 500]),
        call("cudaEventRecord", 1, 20),
        call("cudaStreamWaitEvent", 1, 30),
        kernel("ncclAllReduce", 1, 40, 9, [523, 100]),
    ];
    let mut trace = from_events(&events, &Selection::default()).unwrap();
    assert_eq!(
        outline(&trace.schedule.ops),
        ["first", "record event 1 on 0", "wait for event 1 on 0", "ncclAllReduce"]
    );
    assert!(
        trace.warnings[0].contains("1 were inferred")
            && trace.warnings[0].contains("enable_cuda_sync_events")
    );
    assert!(trace.schedule.ops.last().is_some_and(Op::is_collective));

    let Some(first) = trace.schedule.ops[0].kernel_mut() else { panic!() };
    assert_eq!(first.work.grid(), Some((6, 64)));
    first.work = first.work.scaled(0.5);
    assert!(
        (simulate(&trace.schedule, &trace.profile).unwrap().device_span.micros() - 353.0).abs()
            < 5.0
    );
}

#[test]
fn threads_that_take_turns_on_a_stream_keep_their_order() {
    let events = [
        kernel("forward", 1, 10, 7, [20, 5]),
        kernel("backward", 2, 100, 7, [110, 5]),
        kernel("update", 1, 200, 7, [210, 5]),
    ];
    let schedule = from_events(&events, &Selection::default()).unwrap().schedule;
    assert_eq!(
        outline(&schedule.ops),
        ["forward", "signal thread 0 to 1", "await thread 1 to 0", "update"]
    );
    assert_eq!(
        outline(&schedule.threads[0].ops),
        ["await thread 0 to 1", "backward", "signal thread 1 to 0"]
    );
}

#[test]
fn the_profilers_own_stalls_are_taken_out() {
    let stall = vec![
        json!({ "ph": "X", "cat": "overhead", "name": "Activity Buffer Request", "ts": 50, "dur": 900 }),
    ];
    let span = |between, second: u32| {
        let events =
            [kernel("a", 1, 10, 7, [20, 5]), between, kernel("b", 1, second, 7, [second + 10, 5])];
        let trace = from_events(&events, &Selection::default()).unwrap();
        simulate(&trace.schedule, &trace.profile).unwrap().device_span.micros()
    };
    let (stalled, never_stalled) = (span(stall, 1210), span(vec![], 310));
    assert!((stalled - never_stalled).abs() < 1.0, "{stalled} {never_stalled}");
}

#[test]
fn a_part_is_chosen_by_step_time_or_device() {
    let step = vec![
        json!({ "ph": "X", "cat": "user_annotation", "name": "ProfilerStep#3", "ts": 90, "dur": 50 }),
    ];
    let events = [
        kernel("a", 1, 10, 7, [20, 5]),
        kernel("b", 1, 100, 7, [150, 5]),
        kernel("c", 1, 200, 7, [210, 5]),
        step,
    ];
    let chosen = |choose: fn(&mut Selection)| {
        let mut selection = Selection::default();
        choose(&mut selection);
        from_events(&events, &selection)
            .map(|trace| outline(&trace.schedule.ops))
            .map_err(|error| error.to_string())
    };
    assert_eq!(chosen(|part| part.range = Some("ProfilerStep#3".into())).unwrap(), ["b"]);
    assert_eq!(
        chosen(|part| part.time = Some(Time::from_micros(50.0)..Time::MAX)).unwrap(),
        ["b", "c"]
    );
    assert!(
        chosen(|part| part.range = Some("other".into())).unwrap_err().contains("ProfilerStep#3")
    );
    assert!(chosen(|part| part.device = Some(1)).unwrap_err().contains("only on {0}"));
}

#[test]
fn an_nsight_export_gives_its_waits_and_counts_managed_memory() {
    let tables = "
        CREATE TABLE StringIds (id, value);
        INSERT INTO StringIds VALUES (1, 'cudaMemcpyAsync_v3020'), (2, 'cudaEventRecord_v3020'), (3, 'cudaStreamWaitEvent_v3020'), (4, 'cudaLaunchKernel_v7000'), (5, 'solve');
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, correlationId, nameId);
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (0, 9, 1, 1), (10, 19, 2, 2), (20, 29, 3, 3), (30, 39, 4, 4);
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, streamId, correlationId, bytes, copyKind, srcKind);
        INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (10, 90, 13, 1, 4096, 1, 0), (95, 99, 0, 0, 4096, 11, 4);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, streamId, correlationId, shortName);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (100, 9000, 14, 4, 5);
        CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT (streamId, correlationId, eventId);
        INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT VALUES (13, 2, 77);
        CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (streamId, correlationId, eventId);
        INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (14, 3, 77);";
    let trace = from_tables(tables);
    assert_eq!(
        outline(&trace.schedule.ops),
        ["pageable h2d copy of 4 KiB", "record event 1 on 13", "wait for event 1 on 13", "solve"]
    );
    assert_eq!(
        trace.warnings,
        ["Found migrations of managed memory, left within the kernels' times: 1."]
    );
}
