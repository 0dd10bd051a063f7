//! Tests the back end against a driver that records its calls.

mod recording_driver;

use std::sync::Arc;

use lanecast_model::{
    Action, Buffer, BufferAction, BufferCall, Bytes, Kernel, Location, Memory, Memset, Op,
    Precision, Program, Schedule, Stream, SyncTarget, Time, Transfer,
};

use self::recording_driver::RecordingDriver;
use crate::{
    Bench, Error, Multiplier,
    driver::{Arguments, Command, Copying, Resource},
    real::{RealJob, RealKernel},
    timing,
};

fn bench(gpus: u32) -> (Bench, Arc<RecordingDriver>) {
    let driver = Arc::new(RecordingDriver::new(gpus));
    (Bench::on(driver.clone()).unwrap(), driver)
}

fn spin(stream: u32) -> Op {
    Kernel::new(stream, 3, 64, Time::from_micros(5.0)).into()
}

fn bytes(count: u64) -> Bytes {
    Bytes::new(count)
}

/// The calls that capture the graphs and make one run, less the waits that end it.
fn one_run(gpus: u32, schedule: &Schedule) -> (Vec<String>, Arc<RecordingDriver>) {
    let (mut bench, driver) = bench(gpus);
    bench.time(schedule, 0, 1).unwrap();
    driver.state().log.clear();
    driver.state().commands.clear();
    let program = Program::compile(schedule).unwrap();
    timing::run_once(&program, &bench.machine, &bench.stand_ins).unwrap();
    let mut log = driver.state().log.clone();
    let final_syncs: Vec<String> =
        (0..program.devices()).map(|gpu| format!("gpu{gpu}: sync")).collect();
    // The run ends with them, and so does the plan.
    assert_eq!(
        log.split_off(log.len() - 2 * final_syncs.len()),
        [&final_syncs[..], &final_syncs].concat()
    );
    (log, driver)
}

fn on_three_gpus() -> Schedule {
    let ops = [
        Transfer::h2d(1, bytes(1000)).into(),
        Transfer::peer(1, 2, bytes(500)).into(),
        Op::record(1, "sent"),
        Op::wait(3, "sent"),
        spin(3),
        Transfer::peer(2, 1, bytes(300)).into(),
        Op::sync(SyncTarget::Device(1)),
        Op::graph(3, [spin(3), spin(2)]),
    ];
    Schedule::new(ops)
        .with_stream(Stream::new(2).on_device(1))
        .with_stream(Stream::new(3).on_device(2))
}

#[test]
fn each_operation_becomes_the_call_that_it_stands_for() {
    let ops = [
        Transfer::h2d(0, bytes(100)).with_memory(Memory::Pageable).into(),
        Op::repeat(2, [Kernel::new(1, 7, 96, Time::ZERO).with_arguments(33).into()]),
        Op::record(1, "e"),
        Op::wait(2, "e"),
        Memset::new(2, bytes(9)).into(),
        Transfer::d2d(2, bytes(8)).into(),
        Transfer::d2h(2, bytes(7)).blocking().into(),
        Op::sync(SyncTarget::Event("e".into())),
    ];
    let schedule = Schedule::new(ops).with_stream(Stream::new(2).non_blocking().with_priority(-1));
    let expected = [
        "gpu0 default: copy 100 pageable to gpu0, ToDevice",
        "gpu0 blocking0: stand_in_128 7x96",
        "gpu0 blocking0: stand_in_128 7x96",
        "gpu0 blocking0: record",
        "gpu0 free-1: wait for gpu0",
        "gpu0 free-1: fill 9 gpu0",
        "gpu0 free-1: copy 8 gpu0 to gpu0, WithinDevice",
        "gpu0 free-1: copy 7 gpu0 to pinned, ToHost",
        "gpu0 free-1: sync",
        "sync on gpu0",
    ];
    assert_eq!(one_run(1, &schedule).0, expected);
}

#[test]
fn several_gpus_reach_each_other_and_each_call_goes_to_its_own() {
    let (log, driver) = one_run(4, &on_three_gpus());
    let (captured, issued): (Vec<String>, Vec<String>) =
        log.into_iter().partition(|line| line.starts_with("captured"));
    let expected = [
        "gpu0 blocking0: copy 1000 pinned to gpu0, ToDevice",
        "gpu0 blocking0: copy 500 gpu0 to gpu2, Peer { from_gpu: 0, to_gpu: 2 }",
        "gpu0 blocking0: record",
        "gpu2 blocking0: wait for gpu0",
        "gpu2 blocking0: stand_in 3x64",
        "gpu1 blocking0: copy 300 gpu1 to gpu1, WithinDevice",
        "gpu1: sync",
        "gpu2 blocking0: graph",
    ];
    assert_eq!(issued, expected);
    let forked_and_joined = [
        "gpu2 free0: record",
        "gpu2 free0: wait for gpu2",
        "gpu1 free0: wait for gpu2",
        "gpu2 free0: stand_in 3x64",
        "gpu1 free0: stand_in 3x64",
        "gpu2 free0: record",
        "gpu2 free0: wait for gpu2",
        "gpu1 free0: record",
        "gpu2 free0: wait for gpu1",
    ];
    assert_eq!(captured, forked_and_joined.map(|line| format!("captured {line}")));
    assert_eq!(driver.state().peers, [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)].into());
}

#[test]
fn a_stand_in_has_the_time_the_occupancy_and_the_traffic_of_its_kernel() {
    // 128 registers leave room for 2 blocks of 256 threads on each of 10 SMs: 41 are three waves.
    let kernel = Kernel::grid(1, 41, 256, Time::from_micros(300.0))
        .with_registers(128)
        .with_host_traffic(bytes(160), bytes(17));
    let (_, driver) = one_run(1, &Schedule::new([kernel.into()]));
    let Command::Launch(launch, Arguments::StandIn(fields)) = driver.state().commands[0] else {
        panic!()
    };
    assert_eq!(launch.shared_memory, 102_400 / 2 - 1024);
    assert_eq!([fields[0], fields[2], fields[4], fields[6]], [100_000, 10, 2, 0]);
}

#[test]
fn a_thread_waits_for_the_signal_of_another() {
    let late =
        [Op::host(Time::from_micros(2000.0)), spin(1), Op::from(Action::Signal("go".into()))];
    let schedule =
        Schedule::new([Op::from(Action::Await("go".into())), Memset::new(1, bytes(4)).into()])
            .with_thread(late);
    assert_eq!(
        one_run(1, &schedule).0,
        ["gpu0 blocking0: stand_in 3x64", "gpu0 blocking0: fill 4 gpu0"]
    );
}

#[test]
fn what_cannot_run_is_refused_with_its_place() {
    let on_two = |ops: Vec<Op>| Schedule::new(ops).with_stream(Stream::new(2).on_device(1));
    let cases = [
        (on_three_gpus(), "the schedule needs 3 GPUs, and this machine has 2"),
        (
            on_two(vec![Op::record(1, "e"), Op::record(2, "e")]),
            "ops[1]: CUDA cannot record one event on two GPUs",
        ),
        (
            on_two(vec![spin(1), Kernel::new(1, 1 << 31, 32, Time::ZERO).into()]),
            "ops[1]: a stand-in's grid",
        ),
        (
            on_two(vec![Transfer::h2d(0, bytes(8)).batched(2).into()]),
            "ops[0]: CUDA takes no batched copy",
        ),
        (
            on_two(vec![
                Op::from(Action::Await("go".into())),
                Op::from(Action::Signal("go".into())),
            ]),
            "ops[0]: deadlock",
        ),
    ];
    for (schedule, cause) in cases {
        let error = bench(2).0.time(&schedule, 0, 1).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
    assert!(matches!(Bench::on(Arc::new(RecordingDriver::new(0))), Err(Error::NoGpu(_))));
}

#[test]
fn a_failure_in_any_call_is_reported_and_leaves_nothing_behind() {
    let mut schedule = on_three_gpus();
    schedule.buffers = buffers();
    schedule.ops.extend(calls_on_buffers());
    let schedule = schedule
        .with_thread([Op::from(Action::Await("go".into())), spin(1)])
        .with_thread([spin(2), Op::from(Action::Signal("go".into()))]);
    let program = Program::compile(&schedule).unwrap();
    let attempt = |failing_call| {
        let (mut bench, driver) = bench(3);
        driver.state().failing_call = failing_call;
        let outcome = bench
            .machine
            .provide(3)
            .and_then(|()| bench.stand_ins.provide_for(&program, &bench.machine))
            .and_then(|()| timing::run_once(&program, &bench.machine, &bench.stand_ins));
        drop(bench);
        let state = driver.state();
        assert!(state.live.is_empty() && !state.capturing, "{failing_call:?}");
        (outcome, state.calls)
    };
    // The first call opens the bench. The last six drain the GPUs of a run that has already ended.
    for failing in 2..=attempt(None).1 - 6 {
        let error = attempt(Some(failing)).0.unwrap_err();
        assert!(error.to_string().contains("a planted failure"), "{failing}: {error}");
    }
}

#[test]
fn single_operations_are_timed_outside_graphs() {
    let schedule = Schedule::new([Op::repeat(2, [spin(1)]), Op::graph(1, [spin(1)]), spin(2)]);
    let times = bench(1).0.trace(&schedule).unwrap();
    let seen: Vec<_> =
        times.iter().map(|op| (op.site.index(), op.start.micros(), op.end.micros())).collect();
    assert_eq!(seen, [(1, 0.0, 2.0), (1, 3.0, 5.0), (4, 7.0, 9.0)]);
}

#[test]
fn a_real_chunk_flows_from_stage_to_stage_and_its_output_is_checked() {
    let (mut bench, driver) = bench(1);
    let half = Bytes::kib(512);
    let chunk = |stream| {
        [Transfer::h2d(stream, half).into(), spin(stream), Transfer::d2h(stream, half).into()]
    };
    let mut job = RealJob::new(&mut bench, RealKernel::Scale, Bytes::mib(1)).unwrap();
    // This driver computes nothing.
    let outcome = job.time(&Schedule::new([chunk(1), chunk(2)].concat()), half, 1);
    assert!(matches!(outcome, Err(Error::WrongOutput(0))));

    let commands = driver.state().commands.clone();
    let sources = commands[commands.len() - 6..].chunks(3).map(|chunk| {
        let [
            Command::Copy(Copying { from: source, to, .. }),
            Command::Launch(launch, arguments),
            Command::Copy(Copying { from, .. }),
        ] = *chunk
        else {
            panic!("{chunk:?}")
        };
        assert_eq!((launch.blocks, arguments), (128, Arguments::Real([to, from, half.get() / 4])));
        source
    });
    let sources: Vec<u64> = sources.collect();
    assert_eq!(sources[1] - sources[0], half.get());
}

fn described(properties: &'static str) -> (Bench, Arc<RecordingDriver>) {
    let driver = Arc::new(RecordingDriver::new(1));
    driver.state().properties = properties;
    (Bench::on(driver.clone()).unwrap(), driver)
}

fn buffers() -> Vec<Buffer> {
    let declared = [
        ("device", 10, Location::Device),
        ("pinned", 20, Location::Pinned),
        ("plain", 30, Location::Pageable),
    ];
    declared.map(|(name, size, location)| Buffer::new(name, bytes(size)).located(location)).into()
}

fn calls_on_buffers() -> [Op; 8] {
    use BufferAction::{Allocate, Free, Pin, Unpin};
    [
        BufferCall::new(Allocate, "device"),
        BufferCall::new(Free, "device"),
        BufferCall::new(Allocate, "device").in_stream(1),
        BufferCall::new(Free, "device").in_stream(1),
        BufferCall::new(Allocate, "pinned"),
        BufferCall::new(Free, "pinned"),
        BufferCall::new(Pin, "plain"),
        BufferCall::new(Unpin, "plain"),
    ]
    .map(Op::from)
}

#[test]
fn rows_pieces_buffers_and_callbacks_become_their_calls() {
    let work = [
        Transfer::h2d(1, bytes(64)).strided(4, bytes(4096)).into(),
        Transfer::d2h(1, bytes(64)).batched(8).into(),
        Transfer::h2d(1, bytes(5)).with_memory(Memory::Pageable).blocking().into(),
        Op::callback(1, Time::from_micros(7.0)),
    ];
    let mut schedule = Schedule::new(work.into_iter().chain(calls_on_buffers()));
    schedule.buffers = buffers();
    let expected = [
        "gpu0 blocking0: copy 64 pinned to gpu0, ToDevice in 4",
        "gpu0 blocking0: copy 64 gpu0 to pinned, ToHost in 8",
        "gpu0 blocking0: sync",
        "gpu0 blocking0: copy 5 pageable to gpu0, ToDevice",
        "gpu0 blocking0: callback of 7 µs",
        "gpu0: allocate 10 Device",
        "release 10",
        "gpu0 blocking0: allocate 10 Device",
        "gpu0 blocking0: free",
        "gpu0: allocate 20 Pinned",
        "release 20",
        "pin 30",
        "release 30",
    ];
    assert_eq!(one_run(1, &schedule).0, expected);
}

#[test]
fn each_run_finds_the_buffers_as_the_first_did() {
    let ops = [
        BufferCall::new(BufferAction::Free, "device"),
        BufferCall::new(BufferAction::Pin, "plain"),
    ];
    let mut schedule = Schedule::new(ops.map(Op::from));
    schedule.buffers = buffers();
    let (mut bench, driver) = bench(1);
    bench.time(&schedule, 2, 3).unwrap();
    let count = |line: &str| driver.state().log.iter().filter(|logged| *logged == line).count();
    let runs = count("pin 30");
    assert!(runs >= 5);
    assert_eq!(
        [count("release 30"), count("gpu0: allocate 10 Device"), count("release 10")],
        [runs; 3]
    );
}

#[test]
fn streams_are_kept_between_cases_but_no_more_than_a_case_uses() {
    let (mut bench, driver) = bench(1);
    let mut streams_after = |count| {
        bench.time(&Schedule::new((1..=count).map(spin)), 0, 1).unwrap();
        let state = driver.state();
        Vec::from_iter(
            state.live.keys().copied().filter(|live| matches!(live, Resource::Stream(_))),
        )
    };
    let [three, two, four] = [3, 2, 4].map(&mut streams_after);
    assert_eq!((&two[..], &four[..2], four.len()), (&three[..2], &three[..2], 4));
}

#[test]
fn a_driver_without_batches_is_named() {
    let batch = Schedule::new([Transfer::h2d(1, bytes(8)).batched(2).into()]);
    let error = described(r#", "driver_api": 12040"#).0.time(&batch, 0, 1).unwrap_err().to_string();
    let cause = "ops[0]: a batched copy needs driver 570 (CUDA 12.8) or later, and this one is for CUDA 12.4";
    assert!(error.starts_with(cause), "{error}");
}

#[test]
fn stand_ins_count_cycles_where_the_timer_is_coarse() {
    let hold = |properties| {
        let (mut bench, driver) = described(properties);
        bench.time(&Schedule::new([spin(1)]), 0, 1).unwrap();
        let last = driver.state().commands.last().copied();
        let Some(Command::Launch(_, Arguments::StandIn([hold, ..]))) = last else { panic!() };
        hold.cast_signed()
    };
    assert_eq!(hold(r#", "timer_tick_ns": 32, "clock_mhz": 1410"#), 5000);
    assert_eq!(hold(r#", "timer_tick_ns": 1024, "clock_mhz": 1410"#), -5 * 1410);
}

#[test]
fn a_product_is_timed_in_a_graph_within_its_memory_and_all_is_given_back() {
    let (mut bench, driver) = bench(1);
    let multiplier = Multiplier::new(&mut bench, Precision::Bf16).unwrap();
    driver.state().log.clear();
    assert_eq!(multiplier.time([4096; 3]).unwrap(), None);
    assert_eq!(multiplier.time([1000, 2000, 1500]).unwrap().unwrap().product.n, 2000);
    let count = |word: &str| driver.state().log.iter().filter(|line| line.ends_with(word)).count();
    assert_eq!([count("multiply 1000x2000x1500"), count(": graph")], [2 + 6, 3 + 6]);
    drop(multiplier);
    assert!(driver.state().live.is_empty());
}

#[test]
fn a_kernel_with_no_time_has_no_stand_in() {
    let schedule = Schedule::new([Kernel::looping(1, bytes(1024)).into()]);
    let refusal = bench(1).0.time(&schedule, 0, 1).unwrap_err().to_string();
    assert!(refusal.contains("ops[0]") && refusal.contains("no `time`"), "{refusal}");
}
