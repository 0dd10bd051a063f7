//! The simulator's speed, and how it grows with each dimension of a program.
//!
//! `cargo bench -p lanecast-model`; with `-- pipeline`, only the workload that `benches/simgrid.sh`
//! compares.

use std::time::Instant;

use lanecast_model::{Bytes, Kernel, Op, Profile, Schedule, Stream, Time, Transfer, simulate};

const REPETITIONS: usize = 5;

fn chunk(stream: u32) -> [Op; 3] {
    [
        Transfer::h2d(stream, Bytes::mib(1)).into(),
        Kernel::new(stream, 264, 1024, Time::from_micros(20.0)).into(),
        Transfer::d2h(stream, Bytes::mib(1)).into(),
    ]
}

fn pipeline(streams: u32, turns: u64) -> Schedule {
    Schedule::new([Op::repeat(turns, (1..=streams).flat_map(chunk))])
}

fn on_gpus(gpus: u32) -> Schedule {
    let mut schedule = pipeline(2 * gpus, 2000);
    schedule.streams =
        (0..2 * gpus).map(|index| Stream::new(index + 1).on_device(index / 2)).collect();
    schedule
}

fn in_flight(kernels: u32) -> Schedule {
    let kernel =
        |stream| Kernel::new(stream, 1, 32, Time::from_micros(20_000.0 + f64::from(stream))).into();
    Schedule::new([Op::repeat(500, (1..=kernels).map(kernel))])
}

fn with_blocks(blocks: u64) -> Schedule {
    Schedule::new([Op::repeat(
        100_000,
        [Kernel::new(1, blocks, 256, Time::from_micros(1.0)).into()],
    )])
}

/// Prints the best of several runs.
fn time(name: &str, schedule: &Schedule, profile: &Profile) {
    let run = |_| {
        let start = Instant::now();
        let outcome = simulate(schedule, profile).expect("the benchmarks are valid");
        (start.elapsed(), outcome.operations, outcome.total)
    };
    let (elapsed, operations, total) = (0..REPETITIONS).map(run).min().expect("there are runs");
    let seconds = elapsed.as_secs_f64();
    let (rate, each) = (operations as f64 / seconds, seconds * 1e9 / operations as f64);
    println!(
        "{name:<22} {operations:>9} operations {seconds:>7.3} s {each:>6.0} ns each {rate:>9.0} a second, simulating {} us",
        total.micros()
    );
}

fn main() -> Result<(), lanecast_model::Error> {
    let h100 = Profile::built_in("h100")?;
    time("pipeline", &pipeline(4, 100_000), &h100);
    if std::env::args().any(|argument| argument == "pipeline") {
        return Ok(());
    }
    time("10x the operations", &pipeline(4, 1_000_000), &h100);
    for streams in [32, 320] {
        time(&format!("{streams} streams"), &pipeline(streams, 1000), &h100);
    }
    for gpus in [8, 80] {
        let server = Profile::built_in("a100-x8")?.with("gpu.count", &gpus.to_string())?;
        time(&format!("{gpus} GPUs"), &on_gpus(gpus), &server);
    }
    let roomy = h100.with_all([("kernel.slots", "4096"), ("queues.count", "4096")])?;
    for kernels in [128, 1280] {
        time(&format!("{kernels} kernels in flight"), &in_flight(kernels), &roomy);
    }
    for blocks in [100_000, 1_000_000] {
        time(&format!("{blocks} blocks"), &with_blocks(blocks), &h100);
    }
    Ok(())
}
