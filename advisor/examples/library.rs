//! Builds a schedule, simulates it, and tunes a pipeline: `cargo run --example library`.

use lanecast_advisor::{Pipeline, Search, tune};
use lanecast_model::{Bytes, Error, Kernel, Op, Profile, Schedule, Time, Transfer, simulate};

fn main() -> Result<(), Error> {
    let profile = Profile::built_in("h100")?.with("link.lanes", "8")?;

    let chunk = |stream| -> [Op; 3] {
        [
            Transfer::h2d(stream, Bytes::mib(32)).into(),
            Kernel::timed(stream, Time::from_micros(625.0)).named("filter").into(),
            Transfer::d2h(stream, Bytes::mib(32)).into(),
        ]
    };
    let by_hand = Schedule::new([Op::repeat(4, [1, 2].into_iter().flat_map(chunk))]);
    println!("8 chunks on 2 streams: {}", simulate(&by_hand, &profile)?.total);

    let pipeline = Pipeline::new(Bytes::mib(256), Bytes::mib(256), Time::from_micros(5000.0));
    let best = tune(&pipeline, &Search::default(), &profile)?.best;
    println!("{}: {}", best.plan, best.total);
    Ok(())
}
