//! No fix and no plan changes what a random program computes.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use lanecast_advisor::{FindingKind, Rewrite, explain};
use lanecast_model::{ops_by_site, *};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{RngSeed, TestRunner},
};
use strum::VariantArray;

const ON_DEVICE: [&str; 3] = ["x", "y", "z"];
const ON_HOST: [&str; 2] = ["pinned", "pageable"];
const SIZE: Bytes = Bytes::mib(8);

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

fn program() -> impl Strategy<Value = Schedule> {
    let repeat = (1..6u64, prop::collection::vec(call(), 1..6))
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

/// A buffer's twin goes by the buffer's name.
fn first_word(name: &str) -> &str {
    name.split(' ').next().unwrap()
}

fn racing_buffers(schedule: &Schedule, profile: &Profile) -> BTreeSet<String> {
    let findings = explain(schedule, profile).unwrap().findings;
    let races = findings.iter().filter(|finding| finding.kind == FindingKind::DataRace);
    races.map(|race| first_word(race.cause.split('`').nth(1).unwrap()).into()).collect()
}

/// By kernel, a hash of the input of each of its runs, and by host buffer what it ends with.
///
/// It goes by the simulator's times alone, and so shares nothing with the check that fixes pass.
fn computed(schedule: &Schedule, profile: &Profile) -> BTreeMap<String, Vec<u64>> {
    let hash = |parts: (&str, u64)| BuildHasherDefault::<DefaultHasher>::default().hash_one(parts);
    let (ops, timeline) = (ops_by_site(schedule), simulate_timeline(schedule, profile).unwrap());
    let mut contents: BTreeMap<&str, u64> =
        schedule.buffers.iter().map(|buffer| (&*buffer.name, hash((&buffer.name, 0)))).collect();
    // An operation reads as it starts and writes as it ends.
    let spans = timeline.spans.iter().enumerate();
    let mut moments: Vec<_> = spans
        .flat_map(|(index, span)| [(span.start, index, false), (span.end, index, true)])
        .collect();
    moments.sort();
    let (mut read, mut seen) = (BTreeMap::new(), BTreeMap::<String, Vec<u64>>::new());
    for (_, index, is_end) in moments {
        let op = ops[timeline.spans[index].site.index()];
        if !is_end {
            read.insert(index, contents[&*op.reads()[0].buffer]);
            continue;
        }
        let mut value = read[&index];
        if let Some(Kernel { name: Some(name), .. }) = op.kernel() {
            seen.entry(name.to_string()).or_default().push(value);
            value = hash((name, value));
        }
        contents.insert(&op.writes()[0].buffer, value);
    }
    seen.extend(ON_HOST.map(|name| (name.into(), vec![contents[name]])));
    seen
}

#[test]
fn no_fix_or_plan_adds_a_race_or_changes_a_result() {
    let h100 = Profile::built_in("h100").unwrap();
    let config = ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let (made, refused) = (RefCell::new(BTreeSet::new()), RefCell::new(BTreeSet::new()));
    let holds = TestRunner::new(config).run(&program(), |before| {
        let known = racing_buffers(&before, &h100);
        let steps = explain(&before, &h100).unwrap().plan.steps;
        let plan: Vec<Rewrite> = steps.iter().filter_map(|step| step.finding.rewrite).collect();
        let each_alone = Rewrite::VARIANTS.iter().map(std::slice::from_ref);
        for rewrites in each_alone
            .chain((2..=plan.len()).map(|steps| &plan[..steps]))
            .chain([Rewrite::VARIANTS])
        {
            let (mut after, mut profile) = (before.clone(), h100.clone());
            let refusals = Rewrite::apply_all(rewrites, &mut after, &mut profile);
            prop_assert!(refusals.iter().all(|why| !why.contains("cannot run")), "{refusals:?}");
            if let [rewrite] = rewrites {
                if after != before {
                    made.borrow_mut().insert(*rewrite);
                } else if refusals.iter().any(|why| why.contains("would add a race")) {
                    refused.borrow_mut().insert(*rewrite);
                }
            }
            if after == before {
                continue;
            }
            prop_assert!(racing_buffers(&after, &profile).is_subset(&known), "{rewrites:?}");
            // A joined copy does not say which of its sources goes where.
            let is_joined = after.walk().any(|(_, op)| op.reads().len() + op.writes().len() > 2);
            if known.is_empty() && !is_joined {
                prop_assert_eq!(
                    computed(&after, &profile),
                    computed(&before, &h100),
                    "{:?}",
                    rewrites
                );
            }
        }
        Ok(())
    });
    holds.unwrap_or_else(|failure| panic!("{failure}"));
    // The programs must give the fixes something to do, and the check something to stop.
    let (made, refused) = (made.into_inner(), refused.into_inner());
    assert!(made.len() >= 11 && refused.len() >= 5, "{made:?} {refused:?}");
}
