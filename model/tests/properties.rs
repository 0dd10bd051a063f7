//! What must hold for every schedule on every machine.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use crate::common::arbitrary::{flat_schedule, profile, schedule, with_declarations};
use lanecast_model::{Program, Seen, follow, *};
use proptest::{prelude::*, test_runner::RngSeed};

fn unrolled(ops: &[Op]) -> Vec<Op> {
    let of_one = |op: &Op| match &op.action {
        Action::Repeat { count, ops, .. } => (0..*count).flat_map(|_| unrolled(ops)).collect(),
        Action::Graph { stream, ops, .. } => vec![Op::graph(stream.0, unrolled(ops))],
        _ => vec![op.clone()],
    };
    ops.iter().flat_map(of_one).collect()
}

fn without_dead_loops(schedule: &Schedule) -> Schedule {
    let mut live = schedule.clone();
    live.edit(|_, op| {
        if let Action::Repeat { count: 0, ops, .. } = &mut op.action {
            ops.clear();
        }
    });
    live
}

fn with_origins(schedule: &Schedule) -> Schedule {
    let origin = Arc::new(Origin { file: Some("a \"b\".py:3".into()), ..Origin::default() });
    let mut attributed = schedule.clone();
    attributed.edit(|_, op| *op = op.clone().with_origin(Some(origin.clone())));
    attributed
}

/// By site, when each run of its operation was under way. A pageable copy has a span for each piece.
fn runs(schedule: &Schedule, timeline: &Timeline) -> HashMap<Site, VecDeque<Range<Time>>> {
    let mut runs = HashMap::new();
    for (site, op) in schedule.walk() {
        let own: &mut VecDeque<Range<Time>> = runs.entry(site).or_default();
        let mut left = Bytes::ZERO;
        for span in timeline.spans.iter().filter(|span| span.site == site) {
            if left.is_zero() {
                own.push_back(span.start..span.end);
                left = if let Some(copy) = op.copy() { copy.bytes } else { span.bytes };
            }
            own.back_mut().unwrap().end = span.end;
            left = Bytes::new(left.get() - span.bytes.get());
        }
    }
    runs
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
        flat.thread_ops_mut().for_each(|ops| *ops = unrolled(ops));
        prop_assert_eq!(simulate(&flat, &profile), simulate(&schedule, &profile));
    }

    #[test]
    fn what_the_race_check_calls_ordered_never_overlaps(schedule in schedule(), profile in profile()) {
        let mut runs = runs(&schedule, &simulate_timeline(&schedule, &profile).unwrap());
        let mut all = Vec::new();
        follow(&Program::compile(&schedule).unwrap(), |seen, _| {
            let Seen::Work(_, issued) = seen else { return };
            let run = runs.get_mut(&issued.site).unwrap().pop_front().unwrap();
            all.push((issued.site, issued.stamp, issued.after.map(Clone::clone), run));
        });
        prop_assert!(runs.values().all(VecDeque::is_empty));
        for (site, _, after, run) in &all {
            for (earlier, _, _, before) in all.iter().filter(|(_, stamp, ..)| after.iter().any(|clock| clock.has_seen(*stamp))) {
                prop_assert!(before.end <= run.start, "{} overlaps {}", schedule.path(*earlier), schedule.path(*site));
            }
        }
    }

    #[test]
    fn origins_change_no_timing(schedule in schedule(), profile in profile()) {
        prop_assert_eq!(simulate_timeline(&with_origins(&schedule), &profile), simulate_timeline(&schedule, &profile));
    }

    #[test]
    fn files_round_trip(plain in schedule(), has_origins: bool) {
        let schedule = if has_origins { with_origins(&plain) } else { plain };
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
            match &op.action {
                Action::Record { event, .. } => drop(recorded.insert(event, *free_at)),
                Action::Wait { event, .. } => *free_at = recorded.get(event).copied().unwrap_or_default().max(*free_at),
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
        schedule.ops.retain(|op| !op.is_collective() && op.copy().is_none_or(|copy| copy.to_device.is_none()));
        schedule.streams.pop();
        profile.link.zero_copy_efficiency = 1.0;
        let timeline = simulate_timeline(&schedule, &profile).unwrap();
        let mut over_link = Bytes::ZERO;
        for (site, op) in schedule.walk() {
            let spans = || timeline.spans.iter().filter(|span| span.site == site);
            match &op.action {
                Action::Issue(work) if let Some(copy) = work.as_copy() => {
                    prop_assert_eq!(spans().map(|span| span.bytes).sum::<Bytes>(), copy.bytes);
                    let crossing = spans().filter(|span| copy.direction == Direction::HostToDevice && span.unit != Unit::CommandStream);
                    over_link = over_link + crossing.map(|span| span.bytes).sum();
                }
                Action::Issue(work) if let Some(kernel) = work.as_kernel() => over_link = over_link + kernel.host_read,
                _ => {}
            }
        }
        let needed = over_link / profile.link.h2d();
        let carried = timeline.links.iter().find(|link| link.name == "GPU 0 h2d").map_or(Time::ZERO, LinkUse::busy);
        prop_assert!((carried.micros() - needed.micros()).abs() < 0.01, "{} against {}", carried, needed);
        prop_assert!(timeline.outcome.total >= needed);
    }
}
