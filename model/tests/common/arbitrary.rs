//! Random schedules and machines.

use lanecast_model::*;
use proptest::prelude::*;

fn launch() -> impl Strategy<Value = Op> {
    let (stream, bytes) =
        (|| 0..5u32, || prop_oneof![0..70_000u64, 0..4_000_000u64].prop_map(Bytes::new));
    let time = || (0..80_000u64).prop_map(Time::from_nanos);
    let threads = prop::sample::select(vec![32, 100, 256, 512]);
    prop_oneof![
        (stream(), bytes()).prop_map(|(stream, bytes)| Transfer::h2d(stream, bytes).into()),
        (stream(), bytes()).prop_map(|(stream, bytes)| Transfer::d2h(stream, bytes).into()),
        (stream(), bytes(), 0..2u32)
            .prop_map(|(stream, bytes, gpu)| Transfer::peer(stream, gpu, bytes).into()),
        (stream(), bytes()).prop_map(|(stream, bytes)| Memset::new(stream, bytes).into()),
        (stream(), 1..9000u64, threads, time()).prop_map(|(stream, blocks, threads, time)| {
            Kernel::new(stream, blocks, threads, time).into()
        }),
        (stream(), 1..900u64, time()).prop_map(|(stream, blocks, time)| Kernel::grid(
            stream, blocks, 512, time
        )
        .real()
        .into()),
        (stream(), time()).prop_map(|(stream, time)| Op::callback(stream, time)),
        // This stream is on the first GPU even in a graph, so none waits for a peer.
        (bytes(), 1..9u32).prop_map(|(bytes, gpus)| {
            Collective::new(3, CollectiveKind::AllReduce, bytes, gpus).into()
        }),
        (stream(), 1..300u64, 1..5000u64).prop_map(|(stream, rows, row)| {
            Transfer::d2h(stream, Bytes::new(rows * row)).strided(rows, Bytes::kib(8)).into()
        }),
        (stream(), 1..40u64, 1..40_000u64).prop_map(|(stream, pieces, piece)| {
            Transfer::h2d(stream, Bytes::new(pieces * piece)).batched(pieces).into()
        }),
        (stream(), time(), bytes(), bytes()).prop_map(|(stream, time, read, write)| Kernel::timed(
            stream, time
        )
        .with_host_traffic(read, write)
        .into()),
    ]
}

fn call() -> impl Strategy<Value = Op> {
    let pageable = |copy: Transfer| Op::from(copy.with_memory(Memory::Pageable));
    prop_oneof![
        8 => launch(),
        1 => (0..5u32, 0..3_000_000u64).prop_map(move |(stream, bytes)| pageable(Transfer::h2d(stream, Bytes::new(bytes)))),
        1 => (0..5u32, 0..3_000_000u64).prop_map(move |(stream, bytes)| pageable(Transfer::d2h(stream, Bytes::new(bytes)))),
        2 => (0..5u32, "[ab]").prop_map(|(stream, event)| Op::record(stream, event)),
        2 => (0..5u32, "[ab]").prop_map(|(stream, event)| Op::wait(stream, event)),
        1 => (0..5u32, 0..3_000_000u64).prop_map(|(stream, bytes)| Transfer::h2d(stream, Bytes::new(bytes)).blocking().into()),
        1 => (0..5u32, 0..3_000_000u64).prop_map(move |(stream, bytes)| pageable(Transfer::h2d(stream, Bytes::new(bytes)).blocking())),
        1 => (0..5u32).prop_map(Op::sync_stream),
        1 => prop_oneof![Just(SyncTarget::All), (0..2u32).prop_map(SyncTarget::Device), "[ab]".prop_map(SyncTarget::Event)].prop_map(Op::sync),
        1 => (0..50_000u64).prop_map(|nanos| Op::host(Time::from_nanos(nanos))),
    ]
}

pub fn with_declarations(ops: Vec<Op>) -> Schedule {
    let schedule = Schedule::new(ops.into_iter().chain([Op::record(1, "a"), Op::record(1, "b")]));
    schedule
        .with_stream(Stream::new(3).with_priority(-1).non_blocking())
        .with_stream(Stream::new(4).on_device(1))
        .with_buffer(Buffer::new("scratch", Bytes::mib(40)))
}

pub fn flat_schedule() -> impl Strategy<Value = Schedule> {
    prop::collection::vec(call(), 0..40).prop_map(with_declarations)
}

fn with_repeats(op: impl Strategy<Value = Op> + 'static) -> impl Strategy<Value = Op> {
    op.prop_recursive(2, 20, 5, |op| {
        (0..4u64, prop::collection::vec(op, 0..5)).prop_map(|(count, ops)| Op::repeat(count, ops))
    })
}

/// A buffer's whole life, in a stream or outside them.
fn allocation() -> impl Strategy<Value = Op> {
    (prop::option::of(0..5u32), launch()).prop_map(|(stream, work)| {
        let [allocate, free] = [BufferAction::Allocate, BufferAction::Free].map(|action| {
            let mut call = BufferCall::new(action, "scratch");
            call.stream = stream.map(StreamId);
            Op::from(call)
        });
        Op::repeat(1, [allocate, work, free])
    })
}

fn graph() -> impl Strategy<Value = Op> {
    let node = prop_oneof![
        6 => launch(),
        1 => (0..5u32).prop_map(|stream| Op::record(stream, "edge")),
        1 => (0..5u32).prop_map(|stream| Op::wait(stream, "edge")),
    ];
    (0..5u32, prop::collection::vec(with_repeats(node), 0..5)).prop_map(|(stream, ops)| {
        Op::graph(stream, ops.into_iter().chain([Op::record(stream, "edge")]))
    })
}

/// Anything that one thread can do alone.
pub fn op() -> impl Strategy<Value = Op> {
    with_repeats(prop_oneof![12 => call(), 2 => graph(), 1 => allocation()])
}

/// Two threads. After each stretch of their work, one may signal the other.
pub fn schedule() -> impl Strategy<Value = Schedule> {
    let stretch = (
        prop::collection::vec(op(), 0..6),
        prop::collection::vec(op(), 0..3),
        prop::option::of(0..2usize),
    );
    prop::collection::vec(stretch, 1..4).prop_map(|stretches| {
        let mut threads = [Vec::new(), Vec::new()];
        for (main, other, sender) in stretches {
            threads[0].extend(main);
            threads[1].extend(other);
            if let Some(sender) = sender {
                threads[sender].push(Op::from(Action::Signal(format!("from {sender}"))));
                threads[1 - sender].push(Op::from(Action::Await(format!("from {sender}"))));
            }
        }
        let [main, other] = threads;
        with_declarations(main).with_thread(other)
    })
}

pub fn profile() -> impl Strategy<Value = Profile> {
    let all: Vec<Profile> =
        Profile::built_in_names().map(|name| Profile::built_in(name).unwrap()).collect();
    (prop::sample::select(all), 0..4u32, prop::sample::select(vec![1, 2, 1024])).prop_map(
        |(mut profile, engines, depth)| {
            (profile.gpu.count, profile.copy.engines, profile.queues.depth) = (2, engines, depth);
            profile
        },
    )
}
