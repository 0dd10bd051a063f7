//! The simulator's speed, and how it grows with each dimension of a program.
//!
//! `cargo bench -p lanecast-model`. `benches/simgrid.sh` compares `pipeline` and `skipped_pipeline`.

use divan::{Bencher, counter::ItemsCount};
use lanecast_model::{
    Bytes, Error, Kernel, Op, Outcome, Profile, Schedule, Stream, Time, Transfer, simulate,
    simulate_exact,
};

fn main() {
    divan::main();
}

/// Counts the program's operations as the items, so that rates can be compared.
fn measure(
    bencher: Bencher,
    simulator: fn(&Schedule, &Profile) -> Result<Outcome, Error>,
    schedule: &Schedule,
    profile: &Profile,
) {
    let simulated = || simulator(schedule, profile).expect("the schedule is valid");
    bencher.counter(ItemsCount::new(simulated().operations)).bench(simulated);
}

/// Through every turn.
fn run(bencher: Bencher, schedule: &Schedule, built_in: &str, changes: &[(&str, &str)]) {
    measure(bencher, simulate_exact, schedule, &profile(built_in, changes));
}

fn profile(built_in: &str, changes: &[(&str, &str)]) -> Profile {
    let base = Profile::built_in(built_in).expect("the profile exists");
    base.with_all(changes.iter().copied()).expect("the changes are valid")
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

#[divan::bench(sample_count = 20)]
fn skipped_pipeline(bencher: Bencher) {
    measure(bencher, simulate, &chunks(4, 100_000), &profile("h100", &[]));
}

#[divan::bench(sample_count = 20, args = [1000, 10_000_000])]
fn skipped_turns(bencher: Bencher, turns: u64) {
    measure(bencher, simulate, &chunks(4, turns), &profile("h100", &[]));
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

#[divan::bench(sample_count = 5, args = [10_000, 100_000, 1_000_000])]
fn competing_blocks(bencher: Bencher, blocks: u64) {
    let kernel = |stream, blocks, micros| {
        Kernel::grid(stream, blocks, 128, Time::from_micros(micros)).into()
    };
    let both = [kernel(1, blocks, 250.0), kernel(2, blocks + 2288, 310.0)];
    run(bencher, &Schedule::new([Op::repeat(1500, both)]), "h100", &[]);
}
