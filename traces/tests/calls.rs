//! Each kind of call is imported as itself, and time without a cause is kept.

use crate::common::*;
use lanecast_model::{Action, Bytes, Op, Precision, Shape, Time};
use lanecast_traces::{Overhead, Selection, import_with};
use serde_json::{Value, json};

#[test]
fn a_recording_of_every_kind_of_call_holds_each_of_them() {
    let trace =
        import_with("tests/recorded/calls.json.gz".as_ref(), &Selection::default(), Overhead::Kept)
            .unwrap();
    let calls = outline(&trace.schedule.ops);
    let kinds = [
        "allocate device",
        "free device",
        "allocate pinned",
        "free pinned",
        "pin",
        "unpin",
        "callback",
        "sync on",
        "stream sync",
    ];
    for kind in kinds {
        assert!(calls.iter().any(|call| call.starts_with(kind)), "{kind}: {calls:?}");
    }
    for layout in ["rows", "pieces"] {
        assert!(calls.iter().any(|call| call.ends_with(layout)), "{layout}: {calls:?}");
    }
    assert!(trace.replay.is_close());
}

#[test]
fn a_free_waits_for_the_gpu_only_if_it_did() {
    let around = |free: [u32; 2], next: u32| {
        let copy = copy("HtoD (Pinned -> Device)", next, 13, 1 << 29, [next + 10, 10_000]);
        replayed(&[kernel("k", 1, 1, 7, [10, 10_000]), long_call("cudaFree", free), copy])
    };
    assert_eq!(outline(&around([20, 1], 30).schedule.ops), ["k", "h2d copy of 512 MiB"]);
    let waited = around([20, 10_490], 10_520);
    assert_eq!(outline(&waited.schedule.ops)[1], "free device 0");
    assert_takes(total_with_kernels_scaled(&waited, 0.5), 15_520.0);
}

#[test]
fn a_device_sync_waits_for_the_gpu_that_its_record_names() {
    let trace = replayed(&[
        kernel("a", 1, 1, 7, [10, 1000]),
        with(kernel("b", 1, 10, 17, [20, 10_000]), json!({ "device": 1 })),
        long_call("cudaDeviceSynchronize", [20, 995]),
        with(event("cuda_sync", "Context Sync", [20, 995]), json!({ "device": 0, "stream": -1 })),
        kernel("c", 1, 1020, 7, [1030, 9000]),
    ]);
    assert_eq!(outline(&trace.schedule.ops), ["a", "b", "device sync", "c"]);
    assert_takes(total(&trace), 10_030.0);
}

#[test]
fn a_callback_or_a_graph_without_records_takes_the_time_that_it_held_its_stream() {
    for (function, imported) in [
        ("cudaLaunchHostFunc", "callback"),
        ("cudaGraphLaunch", "unexplained: a graph without kernel records"),
    ] {
        let trace = replayed(&[
            kernel("a", 1, 1, 7, [10, 1000]),
            call(function, 1, 10),
            kernel("b", 1, 20, 7, [11_020, 1000]),
        ]);
        assert_eq!(outline(&trace.schedule.ops), ["a", imported, "b"]);
        assert_takes(total_with_kernels_scaled(&trace, 0.5), 11_020.0);
    }
}

#[test]
fn time_without_a_cause_stays_where_it_was_and_moves_with_the_work_before_it() {
    let trace = replayed(&[kernel("a", 1, 1, 7, [10, 4000]), kernel("b", 1, 20, 7, [9010, 1000])]);
    assert_eq!(outline(&trace.schedule.ops), ["a", "unexplained", "b"]);
    assert!(warns(&trace, "5 ms in all"));
    assert_takes(total_with_kernels_scaled(&trace, 0.5), 7510.0);
}

#[test]
fn a_loop_of_queries_is_a_wait_and_a_burst_of_them_is_not() {
    let polled = |function: &str, every: usize| {
        let polls = (20..10_030).step_by(every).skip(if every == 1 { 9980 } else { 0 });
        let polls = polls.flat_map(|at| long_call(function, [at, 1])).collect();
        let record = call("cudaEventRecord", 1, 10);
        replayed(&[
            kernel("a", 1, 1, 13, [10, 10_000]),
            record,
            polls,
            kernel("b", 1, 10_040, 7, [10_050, 1000]),
        ])
    };
    for function in ["cudaStreamQuery", "cudaEventQuery"] {
        assert_takes(total_with_kernels_scaled(&polled(function, 100), 0.5), 5550.0);
        assert_eq!(outline(&polled(function, 1).schedule.ops), ["a", "b"]);
    }
}

#[test]
fn waits_are_inferred_where_no_event_record_is_in_the_trace() {
    let trace = replayed(&[
        kernel("ncclAllReduce", 1, 1, 20, [10, 5000]),
        call("cudaStreamWaitEvent", 1, 10),
        kernel("other", 1, 20, 21, [30, 5]),
        kernel("update", 1, 40, 7, [5013, 1000]),
    ]);
    assert_takes(total_with_kernels_scaled(&trace, 0.5), 3010.0);
}

#[test]
fn a_sync_for_work_from_before_the_trace_counts_once() {
    let earlier = |call, start| kernel("earlier", 1, call, 7, [start, 5000]).split_off(1);
    let trace = replayed(&[
        earlier(1, 10),
        earlier(2, 5012),
        long_call("cudaDeviceSynchronize", [300, 9720]),
        kernel("own", 1, 10_030, 7, [10_040, 1000]),
    ]);
    assert_takes(total_with_kernels_scaled(&trace, 0.5), 5530.0);
}

#[test]
fn kernels_that_overlap_in_one_stream_add_only_their_own_time() {
    let launches: Vec<_> =
        (0..50).map(|n| kernel("k", 1, 1 + 5 * n, 7, [300 + 20 * n, 30])).collect();
    let trace = with_overhead(&launches, Overhead::Estimated);
    assert_takes(trace.replay.replayed, 1010.0);
    assert_takes(total(&trace), 1010.0);
}

#[test]
fn loading_code_is_kept_and_marked_as_first_use() {
    let slow_launch = [
        long_call("cudaLaunchKernel", [20, 50_000]),
        kernel("b", 1, 20, 7, [50_030, 100]).split_off(1),
    ];
    let compiling = event("overhead", "Driver Compiler", [25, 49_990]);
    let trace = with_overhead(
        &[kernel("a", 1, 1, 7, [10, 100]), slow_launch.concat(), compiling],
        Overhead::Estimated,
    );
    assert_takes(total(&trace), 50_130.0);
    let is_first_use = |op: &&Op| op.origin.as_ref().is_some_and(|origin| origin.first_use);
    assert_eq!(trace.schedule.ops.iter().filter(is_first_use).count(), 1);
}

#[test]
fn nsight_matches_events_by_their_record_and_frees_by_their_address() {
    let trace = from_tables("
        CREATE TABLE StringIds (id, value);
        INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel'), (2, 'cudaEventRecord'), (3, 'cudaStreamWaitEvent'), (4, 'k'), (5, 'cudaMalloc_v3020'), (6, 'cudaFree_v3020');
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, correlationId, nameId);
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1, 5, 1, 5), (10, 19, 2, 1), (20, 29, 3, 2), (30, 39, 4, 1), (40, 49, 5, 2), (50, 59, 6, 3), (60, 69, 7, 1), (70, 9999, 8, 6);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, streamId, correlationId, shortName);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (20, 90, 13, 2, 4), (40, 9000, 14, 4, 4), (100, 200, 15, 7, 4);
        CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT (streamId, correlationId, eventId, eventSyncId);
        INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT VALUES (13, 3, 77, 1), (14, 5, 77, 2);
        CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (streamId, correlationId, eventId, eventSyncId);
        INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (15, 6, 77, 1);
        CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (correlationId, address, bytes);
        INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES (1, 4096, 1048576), (8, 4096, 1048576);");
    assert_eq!(
        outline(&trace.schedule.ops),
        [
            "allocate device 0",
            "k",
            "record event 2 on 13",
            "k",
            "wait for event 2 on 13",
            "k",
            "free device 0"
        ]
    );
    assert_eq!(trace.schedule.buffers[0].bytes, Bytes::mib(1));
    assert_eq!(trace.schedule.device_memory, Some(Bytes::mib(1)));
}

#[test]
fn a_sync_whose_record_names_the_wrong_gpu_still_waits_for_its_stream() {
    let on_second = |events| with(events, json!({ "device": 1 }));
    let trace = replayed(&[
        on_second(kernel("a", 1, 1, 15, [10, 10_000])),
        long_call("cudaStreamSynchronize", [20, 9995]),
        with(event("cuda_sync", "Stream Sync", [20, 9995]), json!({ "device": 0, "stream": 15 })),
        on_second(kernel("b", 1, 10_020, 15, [10_030, 1000])),
    ]);
    assert_takes(total_with_kernels_scaled(&trace, 0.5), 5530.0);
}

#[test]
fn small_blocking_copies_between_kernels_cost_what_they_did() {
    let turn = |at: u32| {
        let ran = copy("HtoD (Pageable -> Device)", at, 7, 1024, [at + 6, 1]).split_off(1);
        [long_call("cudaMemcpy", [at, 5]), ran, kernel("k", 1, at + 6, 7, [at + 12, 3])].concat()
    };
    let turns: Vec<_> = (0..200).map(|n| turn(1 + 14 * n)).collect();
    assert_takes(replayed(&turns).replay.replayed, 2795.0);
}

#[test]
fn an_operators_shapes_give_its_longest_kernel_operations_and_bytes() {
    let operator = |name, at, dims, settings| {
        let types = ["c10::Half"; 3];
        let shapes =
            json!({ "Input Dims": dims, "Input type": types, "Concrete Inputs": settings });
        with(event("cpu_op", name, [at, 50]), shapes)
    };
    let settings = json!(["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False"]);
    let trace = replayed(&[
        operator("aten::addmm", 0, json!([[30], [10, 20], [20, 30]]), json!([])),
        kernel("product", 1, 10, 7, [20, 100]),
        operator("aten::convolution", 100, json!([[2, 3, 8, 8], [5, 3, 3, 3]]), settings),
        kernel("rearrange", 1, 110, 7, [122, 10]),
        kernel("convolve", 1, 120, 7, [134, 100]),
    ]);
    let sizes = trace.schedule.ops.iter().filter_map(|op| match &op.action {
        Action::Issue(work) if let Some(kernel) = work.as_kernel() => {
            Some([kernel.operations, kernel.operand_bytes.get()])
        }
        _ => None,
    });
    let outputs = 2 * 5 * 4 * 4;
    assert_eq!(
        sizes.collect::<Vec<_>>(),
        [
            [2 * 10 * 20 * 30, 2 * (200 + 600 + 300)],
            [0, 0],
            [2 * outputs * 27, 2 * (384 + 135 + outputs)]
        ]
    );
}

#[test]
fn attention_gets_its_shape_and_a_product_the_precision_of_its_kernel() {
    let operator = |name, at, dims, kind, settings| {
        let shapes = json!({ "Input Dims": dims, "Input type": [kind, kind, kind], "Concrete Inputs": settings });
        with(event("cpu_op", name, [at, 50]), shapes)
    };
    let (queries, keys, causal) =
        ([2, 8, 100, 64], [2, 4, 300, 64], json!(["", "", "", "0.", "True"]));
    let trace = replayed(&[
        operator(
            "aten::_scaled_dot_product_flash_attention",
            0,
            json!([queries, keys, keys]),
            "c10::BFloat16",
            causal,
        ),
        kernel("flash_fwd_kernel", 1, 10, 7, [20, 100]),
        operator("aten::mm", 100, json!([[10, 20], [20, 30]]), "float", json!([])),
        kernel("sm90_xmma_gemm_f32f32_tf32f32_f32", 1, 110, 7, [122, 10]),
        operator("aten::mm", 200, json!([[10, 0], [0, 30]]), "float", json!([])),
        kernel("fill", 1, 210, 7, [222, 10]),
    ]);
    let shapes =
        trace.schedule.ops.iter().filter_map(|op| Some(op.kernel()?.shape.as_deref().copied()));
    let [Some(Shape::Attention(attention)), Some(product), None] = Vec::from_iter(shapes)[..]
    else {
        panic!()
    };
    assert_eq!(
        (attention.heads, attention.kv_heads, attention.queries, attention.keys),
        (8, Some(4), 100, 300)
    );
    assert!(attention.causal && !attention.backward);
    assert_eq!(product.precision(), Precision::Tf32);
}

#[test]
fn virtual_memory_is_allocated_and_freed_without_a_wait_for_the_gpu() {
    let driver = |name, start| event("cuda_driver", name, [start, 500]);
    let trace = replayed(&[
        driver("cuMemCreate", 10),
        driver("cuMemMap", 520),
        kernel("k", 1, 1030, 7, [1040, 5000]),
        driver("cuMemUnmap", 1050),
        driver("cuMemRelease", 1560),
        kernel("k", 1, 2070, 7, [6041, 100]),
    ]);
    let calls = trace.schedule.ops.iter().filter_map(|op| op.buffer_call()?.time);
    assert_takes(calls.sum(), 2000.0);
    assert_takes(total(&trace), 6140.0);
}

#[test]
fn a_graph_forks_and_joins_in_each_layer() {
    let node = |stream: u32, time| {
        with(event("kernel", "k", time), json!({ "correlation": 1, "stream": stream }))
    };
    // 200 µs on the trunk, and then 40 there beside 100 on a branch.
    let layer = |n: u32| {
        let start = 10 + 302 * n;
        [node(7, [start, 200]), node(7, [start + 201, 40]), node(20 + n, [start + 201, 100])]
    };
    let events: Vec<_> = (0..20).flat_map(layer).chain([call("cudaGraphLaunch", 1, 1)]).collect();
    let trace = replayed(&events);
    assert!(trace.schedule.written_ops().all(|op| !op.is_unexplained()));
    assert_takes(total_with_kernels_scaled(&trace, 0.5), 20.0 * 152.0);
    assert_takes(total_with_kernels_scaled(&trace, 2.0), 20.0 * 602.0);
}

#[test]
fn a_branch_that_waits_for_the_sms_follows_the_kernels_speed() {
    let node = |stream: u32, time| {
        with(event("kernel", "k", time), json!({ "correlation": 1, "stream": stream }))
    };
    let launch = call("cudaGraphLaunch", 1, 1);
    let trace =
        replayed(&[launch, node(7, [10, 1000]), node(7, [1011, 900]), node(20, [1811, 200])]);
    assert_takes(total_with_kernels_scaled(&trace, 0.5), 1010.0);
}

#[test]
fn a_slow_request_for_memory_is_an_allocation_that_was_not_recorded() {
    let allocating = |length: u32| {
        let step = |n: u32| {
            [
                event("cpu_op", "aten::empty", [1000 * n, length]),
                kernel("k", 1, 1000 * n + 700, 7, [1000 * n + 706, 50]),
            ]
            .concat()
        };
        let trace = replayed(&(0..5).map(step).collect::<Vec<_>>());
        trace.schedule.ops.iter().filter_map(|op| op.buffer_call()?.time).sum()
    };
    assert_takes(allocating(600), 3000.0);
    assert_takes(allocating(5), 0.0);
}

/// Each of five steps maps memory for 600 µs, and unmaps it for 500 µs after a wait.
fn emptying_the_cache() -> Vec<Vec<Value>> {
    let step = |at: u32| {
        [
            event("cpu_op", "aten::empty", [at, 600]),
            kernel("k", 1, at + 610, 7, [at + 616, 80]),
            long_call("cudaStreamSynchronize", [at + 620, 80]),
        ]
        .concat()
    };
    (0..5).map(|n| step(1200 * n)).chain([kernel("k", 1, 6000, 7, [6006, 5])]).collect()
}

#[test]
fn so_is_the_free_after_the_wait_that_empties_the_cache() {
    let ops = replayed(&emptying_the_cache()).schedule.ops;
    let frees = ops.iter().filter_map(Op::buffer_call).filter(|call| call.action.releases());
    assert_takes(frees.filter_map(|call| call.time).sum(), 5.0 * 500.0);
    assert!(ops.iter().all(|op| !op.is_sync()));
}

#[test]
fn a_wall_time_stretches_the_calls_on_memory_too() {
    let wall = Overhead::WallTime(Time::from_micros(6600.0));
    assert_takes(total(&with_overhead(&emptying_the_cache(), wall)), 6600.0);
}
