//! The tuner's plans, bounds and choices.

use approx::assert_relative_eq;
use lanecast_advisor::*;
use lanecast_model::{Action, Bytes, Direction, Op, Profile, Time, simulate, simulate_timeline};

fn h100() -> Profile {
    Profile::built_in("h100").unwrap()
}

fn job() -> Pipeline {
    Pipeline::new(Bytes::mib(256), Bytes::mib(256), Time::from_micros(5000.0))
}

#[test]
fn every_plan_moves_all_the_data_without_a_race_and_no_faster_than_the_bound() {
    let mut pipeline =
        Pipeline::new(Bytes::new(10_000_001), Bytes::new(2_500_000), Time::from_micros(400.0));
    (pipeline.align, pipeline.resident, pipeline.kernels) = (Bytes::kib(4), Bytes::mib(1), 2);
    let server = Profile::built_in("a100-x8").unwrap();
    let mut search = Search::default();
    (search.chunks, search.streams, search.gpus, search.graphs) =
        (vec![1, 7], vec![1, 3], vec![1, 2], vec![false, true]);
    search.orders = vec![Order::Depth, Order::Breadth, Order::Stages];
    search.memory =
        vec![Buffering::Pinned, Buffering::Pageable, Buffering::Staged, Buffering::ZeroCopy];
    let tuning = tune(&pipeline, &search, &server).unwrap();
    for candidate in &tuning.candidates {
        let (plan, schedule) = (candidate.plan, pipeline.schedule(&candidate.plan, &server));
        let ops: Vec<&Op> = schedule.written_ops().collect();
        let timeline = simulate_timeline(&schedule, &server).unwrap();
        let input = timeline.spans.iter().map(|span| match &ops[span.site.index()].action {
            Action::Issue(work)
                if let Some(copy) = work.as_copy()
                    && copy.direction == Direction::HostToDevice =>
            {
                span.bytes.get()
            }
            Action::Issue(work) if let Some(kernel) = work.as_kernel() => {
                kernel.host_read.get() / 2
            }
            _ => 0,
        });
        let residents = pipeline.resident * plan.chunks.min(plan.gpus.into());
        assert!(input.sum::<u64>().abs_diff((pipeline.input + residents).get()) <= 1, "{plan}");
        assert!(plan.chunks == 1 || plan.chunk_bytes.get() % 4096 == 0);
        assert_eq!(timeline.outcome.total, candidate.total);
        assert!(candidate.total >= tuning.lower_bound);
        let explanation = explain(&schedule, &server).unwrap();
        assert!(
            explanation.findings.iter().all(|finding| finding.kind != FindingKind::DataRace),
            "{plan}"
        );
        assert!(explanation.memory.device_bytes <= candidate.device_bytes, "{plan}");
    }
}

#[test]
fn pruning_never_changes_the_winner() {
    for name in ["h100", "a100", "c1060", "9800gx2"] {
        let (profile, mut pipeline) = (Profile::built_in(name).unwrap(), job());
        for blocks in [None, Some(100), Some(70_000)] {
            pipeline.blocks = blocks;
            let unpruned = tune(&pipeline, &Search::default(), &profile).unwrap();
            let axes = ["kernel.speed=1".parse().unwrap()];
            let pruned = Baseline::new(Subject::Pipeline(&pipeline, &Search::default()), &profile)
                .sweep(&axes, |_, _| Ok(()))
                .unwrap();
            assert_eq!(
                (unpruned.pruned, pruned.points[0].best),
                (0, Some(unpruned.best.plan)),
                "{name}"
            );
        }
    }
}

#[test]
fn a_large_sweep_finds_the_winners_of_a_small_one() {
    let speeds: Vec<f64> = (-60..=60).map(|step| (f64::from(step) / 15.0).exp2()).collect();
    for name in ["h100", "c1060"] {
        let winners = |step: usize| {
            let values: Vec<String> = speeds.iter().step_by(step).map(f64::to_string).collect();
            let axes = [format!("kernel.speed={}", values.join(",")).parse().unwrap()];
            let (pipeline, search) = (job(), Search::default());
            let profile = Profile::built_in(name).unwrap();
            let swept = Baseline::new(Subject::Pipeline(&pipeline, &search), &profile)
                .sweep(&axes, |_, _| Ok(()));
            swept.unwrap().points.into_iter().map(|point| point.best.unwrap())
        };
        assert_eq!(Vec::from_iter(winners(1).step_by(10)), Vec::from_iter(winners(10)), "{name}");
    }
}

#[test]
fn a_tuned_pipeline_gets_no_findings() {
    let best = tune(&job(), &Search::default(), &h100()).unwrap().best;
    assert_eq!(explain(&job().schedule(&best.plan, &h100()), &h100()).unwrap().findings, []);
}

#[test]
fn a_cost_for_each_chunk_means_fewer_chunks() {
    // With the kernel as the bound, n chunks take about n × fixed + 9.8 ms / n: 7 is best.
    let mut pipeline = Pipeline::new(Bytes::mib(256), Bytes::mib(256), Time::from_micros(10_000.0));
    pipeline.kernel_fixed = Time::from_micros(200.0);
    assert_eq!(tune(&pipeline, &Search::default(), &h100()).unwrap().best.plan.chunks, 8);
    (pipeline.kernel_fixed, pipeline.host_time) = (Time::ZERO, Time::from_micros(2000.0));
    assert!(tune(&pipeline, &Search::default(), &h100()).unwrap().best.plan.chunks <= 8);
}

#[test]
fn caps_on_memory_are_kept() {
    let mut pipeline = job();
    (pipeline.device_memory, pipeline.pinned_memory) = (Some(Bytes::mib(16)), Some(Bytes::mib(32)));
    let pinned = Search { memory: vec![Buffering::Pinned], ..Search::default() };
    let refusal = tune(&pipeline, &pinned, &h100()).unwrap_err().to_string();
    assert!(refusal.contains("try staged or pageable"), "{refusal}");
    for search in [Search::default(), Search::everything()] {
        let best = tune(&pipeline, &search, &h100()).unwrap().best;
        assert!(best.device_bytes <= Bytes::mib(16) && best.pinned_bytes <= Bytes::mib(32));
    }
}

#[test]
fn a_sweep_tunes_again_at_every_point() {
    let axes = ["link.lanes=8,16", "copy.engines=1,2"].map(|axis| axis.parse().unwrap());
    let points = Baseline::new(Subject::Pipeline(&job(), &Search::default()), &h100())
        .sweep(&axes, |_, _| Ok(()))
        .unwrap()
        .points;
    // One engine carries 512 MiB at 26.9 GB/s, and then at twice that.
    assert_relative_eq!(points[0].total.unwrap().micros(), 19_960.0, max_relative = 0.02);
    assert_relative_eq!(points[2].total.unwrap().micros(), 9_980.0, max_relative = 0.02);
    assert_ne!(points[2].best, points[3].best);
}

#[test]
fn the_upgrade_of_the_bottleneck_ranks_first() {
    let first = |kernel_us| {
        let pipeline =
            Pipeline::new(Bytes::mib(256), Bytes::mib(256), Time::from_micros(kernel_us));
        Baseline::new(Subject::Pipeline(&pipeline, &Search::default()), &h100())
            .upgrades()
            .unwrap()
            .ranked
            .remove(0)
    };
    assert_eq!(first(500.0).upgrade, "a faster link");
    let kernels = first(20_000.0);
    assert!(kernels.limit.starts_with("stops helping after kernel.speed=4"), "{}", kernels.limit);
}

#[test]
fn rewrites_keep_every_operation_and_stay_valid() {
    let mut search = Search::default();
    (search.chunks, search.orders) = (vec![5, 700], vec![Order::Breadth, Order::Stages]);
    (search.streams, search.memory) = (vec![1, 3], vec![Buffering::Pinned, Buffering::Pageable]);
    for candidate in tune(&job(), &search, &h100()).unwrap().candidates {
        let schedule = job().schedule(&candidate.plan, &h100());
        for rewrite in [Rewrite::Pinned, Rewrite::Graph, Rewrite::Prefetch] {
            let mut changed = schedule.clone();
            Rewrite::apply_all(&[rewrite], &mut changed, &mut h100());
            assert_eq!(simulate(&changed, &h100()).unwrap().operations, 3 * candidate.plan.chunks);
        }
    }
}
