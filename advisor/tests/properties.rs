//! What holds for the advice on any program.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use lanecast_advisor::{
    Buffering, Explanation, FindingKind, Pipeline, Rewrite, Search, explain, tune,
};
use lanecast_model::{ops_by_site, *};
use proptest::{prelude::*, sample::select};
use strum::VariantArray;

use crate::arbitrary::*;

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

fn rewrites_of(explanation: &Explanation) -> Vec<Rewrite> {
    explanation.plan.steps.iter().filter_map(|step| step.finding.rewrite).collect()
}

#[test]
fn no_fix_or_plan_adds_a_race_or_changes_a_result() {
    let h100 = Profile::built_in("h100").unwrap();
    let (made, refused) = (RefCell::new(BTreeSet::new()), RefCell::new(BTreeSet::new()));
    holds(400, program(6), |before| {
        let known = racing_buffers(&before, &h100);
        let plan = rewrites_of(&explain(&before, &h100).unwrap());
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
    // The programs must give the fixes something to do, and the check something to stop.
    let (made, refused) = (made.into_inner(), refused.into_inner());
    assert!(made.len() >= 11 && refused.len() >= 5, "{made:?} {refused:?}");
}

fn unrolled(mut schedule: Schedule) -> Schedule {
    for op in std::mem::take(&mut schedule.ops) {
        if let Action::Repeat { count, ops } = &op.action {
            schedule.ops.extend((0..*count).flat_map(|_| ops.clone()));
        } else {
            schedule.ops.push(op);
        }
    }
    schedule
}

#[test]
fn a_loop_has_the_findings_races_and_plan_of_its_unrolled_form() {
    let h100 = Profile::built_in("h100").unwrap();
    let advised = Cell::new(0);
    holds(200, program(30), |written| {
        let [with_loops, without] = [written.clone(), unrolled(written)].map(|schedule| {
            let explanation = explain(&schedule, &h100).unwrap();
            let cures = explanation
                .findings
                .iter()
                .filter_map(|found| Some((found.rewrite?, found.saving)));
            (
                Vec::from_iter(cures),
                rewrites_of(&explanation),
                Vec::from_iter(explanation.left_out.iter().map(|fix| fix.rewrite)),
                racing_buffers(&schedule, &h100),
                explanation.memory,
            )
        });
        advised.update(|count| count + usize::from(!without.1.is_empty()));
        prop_assert_eq!(with_loops, without);
        Ok(())
    });
    assert!(advised.get() >= 40, "{advised:?}");
}

#[test]
fn every_advised_fix_fits_the_gpu_and_the_host() {
    let too_large = Cell::new(0);
    holds(300, (program(10), 0..2u64, 0..2u64), |(before, on_gpu, on_host)| {
        let mut machine = Profile::built_in("h100").unwrap();
        let need = explain(&before, &machine).unwrap().memory;
        machine.gpu.memory = need.device_bytes + SIZE * on_gpu + Bytes::new(1);
        machine.host.memory = need.pinned_bytes + SIZE * on_host + Bytes::new(1);
        let explanation = explain(&before, &machine).unwrap();
        let lacks_memory = explanation.left_out.iter().any(|fix| fix.reason.contains("memory"));
        too_large.update(|count| count + usize::from(lacks_memory));

        let plan = rewrites_of(&explanation);
        let alone = explanation.findings.iter().map(|finding| finding.rewrite.as_slice());
        for rewrites in alone.chain((1..=plan.len()).map(|steps| &plan[..steps])) {
            let (mut after, mut profile) = (before.clone(), machine.clone());
            Rewrite::apply_all(rewrites, &mut after, &mut profile);
            let need = explain(&after, &profile).unwrap().memory;
            prop_assert!(need.device_bytes <= machine.gpu.memory, "{rewrites:?}");
            prop_assert!(need.pinned_bytes <= machine.host.memory, "{rewrites:?}");
        }
        Ok(())
    });
    assert!(too_large.get() >= 10, "{too_large:?}");
}

#[test]
fn every_tuned_plan_fits_the_gpu_and_the_host() {
    let size = || (20..42u32).prop_map(|power| Bytes::new(1 << power));
    let machine = (select(vec!["t4", "h100"]), select(vec![4, 64, 1024]));
    holds(40, (size(), size(), machine), |(input, output, (gpu, host_gib))| {
        let mut machine = Profile::built_in(gpu).unwrap();
        machine.host.memory = Bytes::mib(host_gib << 10);
        let pipeline = Pipeline::new(input, output, Time::from_nanos(input.get() / 50));
        let tuning = tune(&pipeline, &Search::default(), &machine).unwrap();
        for candidate in tuning.candidates.iter().chain([&tuning.best]) {
            let plan = candidate.plan;
            // At the least, one chunk is on the GPU, and pinned data is pinned whole.
            let on_gpu = candidate.device_bytes.get().max((input + output).get() / plan.chunks);
            let pinned = if plan.memory == Buffering::Pinned {
                input + output
            } else {
                candidate.pinned_bytes
            };
            prop_assert!(
                on_gpu <= machine.gpu.memory.get() && pinned <= machine.host.memory,
                "{plan:?}"
            );
        }
        Ok(())
    });
}
