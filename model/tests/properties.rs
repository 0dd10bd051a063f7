//! What must hold for every schedule on every machine.

use std::collections::HashMap;

use lanecast_model::*;
use proptest::{prelude::*, test_runner::RngSeed};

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
        1 => (0..5u32).prop_map(Op::sync_stream),
        1 => (0..50_000u64).prop_map(|nanos| Op::Host(Time::from_nanos(nanos))),
    ]
}

fn with_declarations(ops: Vec<Op>) -> Schedule {
    let schedule = Schedule::new(ops.into_iter().chain([Op::record(1, "a"), Op::record(1, "b")]));
    schedule
        .with_stream(Stream::new(3).with_priority(-1).non_blocking())
        .with_stream(Stream::new(4).on_device(1))
}

fn flat_schedule() -> impl Strategy<Value = Schedule> {
    prop::collection::vec(call(), 0..40).prop_map(with_declarations)
}

fn schedule() -> impl Strategy<Value = Schedule> {
    let graph = (0..5u32, prop::collection::vec(launch(), 0..5))
        .prop_map(|(stream, ops)| Op::graph(stream, ops));
    let op = prop_oneof![6 => call(), 1 => graph].prop_recursive(2, 20, 5, |op| {
        (0..4u64, prop::collection::vec(op, 0..5)).prop_map(|(count, ops)| Op::repeat(count, ops))
    });
    (prop::collection::vec(op, 0..12), prop::collection::vec(call(), 0..4))
        .prop_map(|(ops, other)| with_declarations(ops).with_thread(other))
}

fn profile() -> impl Strategy<Value = Profile> {
    let all: Vec<Profile> =
        Profile::built_in_names().map(|name| Profile::built_in(name).unwrap()).collect();
    (prop::sample::select(all), 0..4u32, prop::sample::select(vec![1, 2, 1024])).prop_map(
        |(mut profile, engines, depth)| {
            (profile.gpu.count, profile.copy.engines, profile.queues.depth) = (2, engines, depth);
            profile
        },
    )
}

fn unrolled(ops: &[Op]) -> Vec<Op> {
    let of_one = |op: &Op| match op {
        Op::Repeat { count, ops, .. } => (0..*count).flat_map(|_| unrolled(ops)).collect(),
        _ => vec![op.clone()],
    };
    ops.iter().flat_map(of_one).collect()
}

fn without_dead_loops(schedule: &Schedule) -> Schedule {
    let mut live = schedule.clone();
    live.edit(|_, op| {
        if let Op::Repeat { count: 0, ops, .. } = op {
            ops.clear();
        }
    });
    live
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_schedule_ends_and_always_in_the_same_way(schedule in schedule(), profile in profile()) {
        let timeline = simulate_timeline(&schedule, &profile).unwrap();
        prop_assert_eq!(&timeline.outcome, &simulate(&schedule, &profile).unwrap());
        prop_assert_eq!(&timeline, &simulate_timeline(&schedule, &profile).unwrap());
        for span in &timeline.spans {
            prop_assert!(span.issued < span.start && span.start <= span.end && span.end < timeline.outcome.total);
        }
    }

    #[test]
    fn a_repeat_equals_its_unrolled_form(schedule in schedule(), profile in profile()) {
        // A loop that never runs still creates its streams, and its unrolled form does not.
        let schedule = without_dead_loops(&schedule);
        let mut flat = schedule.clone();
        flat.ops = unrolled(&schedule.ops);
        prop_assert_eq!(simulate(&flat, &profile), simulate(&schedule, &profile));
    }

    #[test]
    fn files_round_trip(schedule in schedule()) {
        for format in [Format::Toml, Format::Json] {
            prop_assert_eq!(&Schedule::parse(&schedule.write(format).unwrap(), format).unwrap(), &schedule);
        }
    }

    #[test]
    fn order_holds_within_streams_and_across_events(schedule in flat_schedule(), profile in profile()) {
        let timeline = simulate_timeline(&schedule, &profile).unwrap();
        let (mut free_at, mut recorded) = (HashMap::<StreamId, Time>::new(), HashMap::new());
        for (site, op) in schedule.walk() {
            let free_at = free_at.entry(op.stream().unwrap_or_default()).or_default();
            match op {
                Op::Record { event, .. } => drop(recorded.insert(event, *free_at)),
                Op::Wait { event, .. } => *free_at = recorded.get(event).copied().unwrap_or_default().max(*free_at),
                _ => for span in timeline.spans.iter().filter(|span| span.site == site) {
                    prop_assert!(span.start >= *free_at);
                    *free_at = span.end;
                },
            }
        }
    }

    #[test]
    fn no_engine_slot_or_link_is_over_used(schedule in schedule(), profile in profile()) {
        let timeline = simulate_timeline(&schedule, &profile).unwrap();
        for span in &timeline.spans {
            let is_running = |other: &&Span| (other.device, other.unit) == (span.device, span.unit) && (other.start..other.end).contains(&span.start);
            let room = if span.unit == Unit::Sms { profile.kernel.slots } else { 1 };
            prop_assert!(timeline.spans.iter().filter(is_running).count() <= room as usize);
        }
        for link in &timeline.links {
            prop_assert!(link.steps.iter().all(|&(_, share)| share <= 1.0 + 1e-6), "{}", link.name);
            prop_assert!(link.busy() <= timeline.outcome.total);
        }
    }

    #[test]
    fn no_sm_is_over_used(grids in prop::collection::vec((1..4u32, 1..9000u64, 1..16u32, 1..9000u64), 1..12), profile in profile()) {
        let kernel = |&(stream, blocks, warps, nanos): &(u32, u64, u32, u64)| Kernel::new(stream, blocks, warps * 32, Time::from_nanos(nanos)).into();
        let span = simulate(&with_declarations(grids.iter().map(kernel).collect()), &profile).unwrap().device_span;
        let thread_time: Time = grids.iter().map(|&(_, blocks, warps, nanos)| Time::from_nanos(nanos) * blocks * u64::from(warps * 32)).sum();
        prop_assert!(span * u64::from(profile.gpu.sms * profile.gpu.threads_per_sm) >= thread_time);
    }

    #[test]
    fn bytes_are_conserved_and_bound_the_total(mut schedule in flat_schedule(), mut profile in profile()) {
        schedule.ops.retain(|op| !matches!(op, Op::Copy(copy) if copy.to_device.is_some()));
        schedule.streams.pop();
        profile.link.zero_copy_efficiency = 1.0;
        let timeline = simulate_timeline(&schedule, &profile).unwrap();
        let mut over_link = Bytes::ZERO;
        for (site, op) in schedule.walk() {
            let spans = || timeline.spans.iter().filter(|span| span.site == site);
            match op {
                Op::Copy(copy) => {
                    prop_assert_eq!(spans().map(|span| span.bytes).sum::<Bytes>(), copy.bytes);
                    let crossing = spans().filter(|span| copy.direction == Direction::HostToDevice && span.unit != Unit::CommandStream);
                    over_link = over_link + crossing.map(|span| span.bytes).sum();
                }
                Op::Kernel(kernel) => over_link = over_link + kernel.host_read,
                _ => {}
            }
        }
        let needed = over_link / profile.link.h2d();
        let carried = timeline.links.iter().find(|link| link.name == "GPU 0 h2d").map_or(Time::ZERO, LinkUse::busy);
        prop_assert!((carried.micros() - needed.micros()).abs() < 0.01, "{} against {}", carried, needed);
        prop_assert!(timeline.outcome.total >= needed);
    }
}
