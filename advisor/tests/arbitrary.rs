//! Random programs on a few buffers.

use lanecast_model::*;
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{RngSeed, TestRunner},
};

const ON_DEVICE: [&str; 3] = ["x", "y", "z"];
pub const ON_HOST: [&str; 2] = ["pinned", "pageable"];
pub const SIZE: Bytes = Bytes::mib(8);

/// Mostly one stream, so that most programs start without a race.
fn stream() -> impl Strategy<Value = u32> {
    prop_oneof![10 => Just(1), 1 => Just(0), 2 => Just(2), 1 => Just(3)]
}

fn copy() -> impl Strategy<Value = Op> {
    let bytes = select(vec![Bytes::new(64), SIZE]);
    let kind = (any::<bool>(), prop::bool::weighted(0.2));
    (stream(), select(&ON_HOST), select(&ON_DEVICE), bytes, kind).prop_map(
        |(stream, host, device, bytes, (is_input, blocking))| {
            let (mut copy, from, to) = if is_input {
                (Transfer::h2d(stream, bytes), host, device)
            } else {
                (Transfer::d2h(stream, bytes), device, host)
            };
            copy.memory = if host == "pinned" { Memory::Pinned } else { Memory::Pageable };
            (copy.reads, copy.writes) = (vec![Access::whole(from)], vec![Access::whole(to)]);
            copy.blocking = blocking;
            copy.into()
        },
    )
}

fn call() -> impl Strategy<Value = Op> {
    let time = || select(vec![2.0, 300.0]).prop_map(Time::from_micros);
    let kernel = (stream(), select(vec![8, 265]), time(), select(&ON_DEVICE), select(&ON_DEVICE))
        .prop_map(|(stream, blocks, time, from, to)| {
            let mut kernel = Kernel::new(stream, blocks, 1024, time);
            (kernel.reads, kernel.writes) = (vec![Access::whole(from)], vec![Access::whole(to)]);
            kernel.into()
        });
    prop_oneof![
        6 => copy(),
        6 => kernel,
        2 => stream().prop_map(Op::sync_stream),
        1 => select(vec![SyncTarget::All, SyncTarget::Event("e".into())]).prop_map(Op::sync),
        1 => stream().prop_map(|stream| Op::record(stream, "e")),
        1 => stream().prop_map(|stream| Op::wait(stream, "e")),
        2 => time().prop_map(Op::host),
    ]
}

/// Its loops have fewer than `turns`.
pub fn program(turns: u64) -> impl Strategy<Value = Schedule> {
    let repeat = (1..turns, prop::collection::vec(call(), 1..6))
        .prop_map(|(count, ops)| Op::repeat(count, ops));
    prop::collection::vec(prop_oneof![call(), repeat], 1..5).prop_map(|ops| {
        let mut schedule = Schedule::new([Op::record(1, "e")].into_iter().chain(ops))
            .with_stream(Stream::new(3).non_blocking())
            .with_buffer(Buffer::new("pinned", SIZE).located(Location::Pinned))
            .with_buffer(Buffer::new("pageable", SIZE).located(Location::Pageable));
        schedule.buffers.extend(ON_DEVICE.map(|name| Buffer::new(name, SIZE)));
        schedule.edit(|site, op| {
            if let Some(kernel) = op.kernel_mut() {
                kernel.name = Some(format!("kernel {}", site.index()).into());
            }
        });
        schedule
    })
}

pub fn holds<S: Strategy>(
    count: u32,
    cases: S,
    test: impl Fn(S::Value) -> Result<(), TestCaseError>,
) {
    let config = ProptestConfig {
        cases: count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Default::default()
    };
    TestRunner::new(config).run(&cases, test).unwrap_or_else(|failure| panic!("{failure}"));
}
