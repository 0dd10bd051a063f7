//! The simulator's speed, and how it grows with each dimension of a program.
//!
//! `cargo bench -p lanecast-model`; with `-- pipeline`, only the workload that `benches/simgrid.sh`
//! compares.

use divan::{Bencher, counter::ItemsCount};

use lanecast_model::{Bytes, Kernel, Op, Profile, Schedule, Stream, Time, Transfer, simulate};

fn main() {
    divan::main();
}

/// Counts the simulated operations as the items, so that rates can be compared.
fn run(bencher: Bencher, schedule: &Schedule, built_in: &str, changes: &[(&str, &str)]) {
    let profile =
        Profile::built_in(built_in).and_then(|base| base.with_all(changes.iter().copied()));
    let profile = profile.expect("the profile is valid");
    let simulated = || simulate(schedule, &profile).expect("the schedule is valid");
    bencher.counter(ItemsCount::new(simulated().operations)).bench(simulated);
}

fn chunk(stream: u32) -> [Op; 3] {
    [
        Transfer::h2d(stream, Bytes::mib(1)).into(),
        Kernel::new(stream, 264, 1024, Time::from_micros(20.0)).into(),
        Transfer::d2h(stream, Bytes::mib(1)).into(),
    ]
}

fn chunks(streams: u32, turns: u64) -> Schedule {
    Schedule::new([Op::repeat(turns, (1..=streams).flat_map(chunk))])
}

#[divan::bench(sample_count = 5)]
fn pipeline(bencher: Bencher) {
    run(bencher, &chunks(4, 100_000), "h100", &[]);
}

#[divan::bench(sample_count = 5)]
fn ten_times_the_operations(bencher: Bencher) {
    run(bencher, &chunks(4, 1_000_000), "h100", &[]);
}

#[divan::bench(sample_count = 5, args = [32, 320])]
fn streams(bencher: Bencher, streams: u32) {
    run(bencher, &chunks(streams, 1000), "h100", &[]);
}

#[divan::bench(sample_count = 5, args = [8, 80])]
fn gpus(bencher: Bencher, gpus: u32) {
    let mut schedule = chunks(2 * gpus, 2000);
    schedule.streams =
        (0..2 * gpus).map(|index| Stream::new(index + 1).on_device(index / 2)).collect();
    run(bencher, &schedule, "a100-x8", &[("gpu.count", &gpus.to_string())]);
}

#[divan::bench(sample_count = 5, args = [128, 1280])]
fn kernels_in_flight(bencher: Bencher, kernels: u32) {
    let kernel =
        |stream| Kernel::new(stream, 1, 32, Time::from_micros(20_000.0 + f64::from(stream))).into();
    let schedule = Schedule::new([Op::repeat(500, (1..=kernels).map(kernel))]);
    run(bencher, &schedule, "h100", &[("kernel.slots", "4096"), ("queues.count", "4096")]);
}

#[divan::bench(sample_count = 5, args = [100_000, 1_000_000])]
fn blocks(bencher: Bencher, blocks: u64) {
    let kernel = Kernel::new(1, blocks, 256, Time::from_micros(1.0));
    run(bencher, &Schedule::new([Op::repeat(100_000, [kernel.into()])]), "h100", &[]);
}
