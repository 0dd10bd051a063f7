//! What samples, an issue time and a halo make of a pipeline.

use approx::assert_relative_eq;
use lanecast_advisor::*;
use lanecast_model::{
    Bytes, Direction, Format, Kernel, Op, Profile, Schedule, Time, Transfer, simulate_timeline,
};

/// With no gap between the kernels of a graph, a sample is all kernel.
fn h100() -> Profile {
    Profile::built_in("h100").unwrap().with("kernel.graph_latency", "0 ns").unwrap()
}

fn us(micros: f64) -> Time {
    Time::from_micros(micros)
}

fn sampled(samples: &str) -> Pipeline {
    let mut pipeline = Pipeline::new(Bytes::mib(64), Bytes::mib(64), Time::ZERO);
    pipeline.samples = samples.split(' ').map(|sample| sample.parse().unwrap()).collect();
    pipeline
}

fn tuned(pipeline: &Pipeline, chunks: &[u64]) -> Result<Tuning, lanecast_model::Error> {
    let mut search = Search::default();
    (search.chunks, search.streams) = (chunks.to_vec(), vec![3]);
    search.orders = vec![Order::Depth];
    tune(pipeline, &search, &h100())
}

fn schedule(pipeline: &Pipeline, chunks: u64) -> Schedule {
    pipeline.schedule(&tuned(pipeline, &[chunks]).unwrap().best.plan, &h100())
}

fn kernels(pipeline: &Pipeline, chunks: u64) -> Vec<Kernel> {
    let kernel = |op: &Op| op.kernel().cloned();
    schedule(pipeline, chunks).ops.iter().filter_map(kernel).collect()
}

fn kernel_us(pipeline: &Pipeline, chunks: u64) -> f64 {
    kernels(pipeline, chunks)[0].work.time().micros()
}

fn width(pipeline: &Pipeline, chunks: u64) -> f64 {
    let interval = tuned(pipeline, &[chunks]).unwrap().interval;
    interval.high.ratio(interval.low)
}

#[test]
fn a_floor_holds_until_the_line_meets_it() {
    let pipeline = sampled("512KiB=100us 1MiB=100us 32MiB=800us 64MiB=1600us");
    let times = [256, 64, 32, 16, 8, 4].map(|chunks| kernel_us(&pipeline, chunks));
    assert_eq!(times, [100.0, 100.0, 100.0, 100.0, 200.0, 400.0]);
}

#[test]
fn a_line_with_a_fixed_part_goes_on_between_and_beyond_the_samples() {
    let pipeline = sampled("2MiB=70us 4MiB=90us 32MiB=370us");
    for (chunks, expected) in [(64, 60.0), (8, 130.0), (1, 690.0)] {
        assert_relative_eq!(kernel_us(&pipeline, chunks), expected, max_relative = 1e-6);
    }
}

#[test]
fn a_grid_makes_steps_of_whole_waves() {
    // 264 blocks of 1024 threads fill an H100, and here that is 16 MiB.
    let mut pipeline = sampled("8MiB=100us 64MiB=400us");
    (pipeline.blocks, pipeline.threads) = (Some(4 * 264), 1024);
    assert_eq!([16, 4, 3, 2].map(|chunks| kernel_us(&pipeline, chunks)), [100., 100., 200., 200.]);
}

#[test]
fn across_a_jump_the_slower_algorithm_is_assumed_and_said_to_be() {
    let pipeline = sampled("2MiB=200us 4MiB=400us 16MiB=160us 64MiB=640us");
    assert_eq!(kernel_us(&pipeline, 8), 800.0);
    let tuning = tuned(&pipeline, &[4, 8, 16]).unwrap();
    assert_eq!(tuning.best.plan.chunks, 4);
    assert!(tuning.assumptions[0].starts_with("The samples jump between 4 MiB and 16 MiB"));
    assert!(tuning.curve[1].interval.low < tuning.best.total);
}

#[test]
fn chunks_on_the_floor_leave_room_for_each_other() {
    // At 4 MiB the work of a full GPU is an eighth of the floor.
    let pipeline = sampled("4MiB=800us 32MiB=800us 64MiB=1600us");
    let blocks = |chunks| kernels(&pipeline, chunks)[0].work.grid().unwrap().0;
    assert_eq!([blocks(1), blocks(4), blocks(16)], [264, 132, 33]);
    assert!(kernels(&pipeline, 16)[0].real);
}

#[test]
fn beyond_the_samples_the_interval_widens_and_a_sample_is_asked_for() {
    let (short, long) = (sampled("32MiB=4ms 64MiB=8ms"), sampled("1MiB=125us 64MiB=8ms"));
    assert!(width(&short, 64) > 2.0 * width(&long, 64));
    let tuning = tuned(&short, &[1, 64]).unwrap();
    assert_eq!(tuning.next_sample, Some(Bytes::mib(1)));
    assert!(tuning.assumptions[0].contains("smaller than any sample"));
    assert_eq!(tuned(&long, &[1, 64]).unwrap().next_sample, None);
}

#[test]
fn the_issue_time_is_the_hosts_whole_time_and_the_gpu_starts_within_it() {
    let mut pipeline = sampled("64MiB=100us");
    pipeline.set_issue_time(us(3000.0));
    for (kernels, host_time) in [(1, 0.0), (40, 500.0)] {
        (pipeline.kernels, pipeline.host_time) = (kernels, us(host_time));
        let timeline = simulate_timeline(&schedule(&pipeline, 16), &h100()).unwrap();
        let issued = timeline.outcome.issued.micros();
        assert_relative_eq!(issued, 16.0 * (3000.0 + host_time), max_relative = 0.002);
        assert!(timeline.spans[1].end < us(host_time + 200.0));
    }
}

#[test]
fn each_chunk_copies_its_halo_unless_it_is_the_only_one() {
    let mut pipeline = sampled("64MiB=1ms");
    pipeline.halo = Bytes::mib(1);
    let copied = |chunks| -> Bytes {
        let schedule = schedule(&pipeline, chunks);
        let ops: Vec<&Op> = schedule.written_ops().collect();
        let spans = simulate_timeline(&schedule, &h100()).unwrap().spans.into_iter();
        let is_input =
            |op: &Op| op.copy().is_some_and(|copy| copy.direction == Direction::HostToDevice);
        spans.filter(|span| is_input(ops[span.site.index()])).map(|span| span.bytes).sum()
    };
    assert_eq!([copied(1), copied(16)], [Bytes::mib(64), Bytes::mib(80)]);
    assert_eq!(tuned(&pipeline, &[16]).unwrap().best.device_bytes, Bytes::mib(3 * (5 + 4)));
    assert_eq!(tuned(&pipeline, &[]).unwrap().curve.last().unwrap().plan.chunks, 64);
    assert_eq!(
        tuned(&pipeline, &[8, 128]).unwrap_err().to_string(),
        "halo: 1 MiB is larger than a chunk of 512 KiB; use at most 64 chunks"
    );
}

#[test]
fn mistaken_samples_are_named() {
    for (fields, message) in [
        ("", "missing field `kernel_time`"),
        ("samples = [{ input = 0, kernel_time = '1 us' }]", "samples[0]: a sample needs an input"),
        (
            "samples = [{ input = 8, kernel_time = '1 us' }, { input = 8, kernel_time = '2 us' }]",
            "samples[1]: the samples 8 B in 1 µs and 8 B in 2 µs contradict each other",
        ),
        (
            "kernel_time = '5 us'\nsamples = [{ input = 8, kernel_time = '5 ms' }]",
            "check the units",
        ),
        (
            "kernel_fixed = '5 us'\nsamples = [{ input = 8, kernel_time = '5 us' }]",
            "kernel_fixed: ",
        ),
        ("kernel_time = '5 us'\nhalo = 65", "halo: 65 B is larger than any chunk"),
    ] {
        let text = format!("version = 1\ninput = 64\noutput = 64\n{fields}");
        let error = Pipeline::parse(&text, Format::Toml).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn no_candidate_beats_the_bound_and_pruning_keeps_the_winner() {
    for samples in ["64MiB=9ms", "1MiB=900us 64MiB=1ms", "4MiB=2ms 16MiB=1ms 64MiB=4ms"] {
        let mut pipeline = sampled(samples);
        pipeline.set_issue_time(us(30.0));
        let tuning = tune(&pipeline, &Search::default(), &h100()).unwrap();
        assert!(tuning.candidates.iter().all(|candidate| {
            candidate.total >= tuning.lower_bound && candidate.interval.contains(candidate.total)
        }));
        let axes = ["kernel.speed=1".parse().unwrap()];
        let pruned = Baseline::new(Subject::Pipeline(&pipeline, &Search::default()), &h100())
            .sweep(&axes, |_, _| Ok(()));
        assert_eq!(pruned.unwrap().points[0].best, Some(tuning.best.plan));
    }
}

#[test]
fn faster_kernels_scale_the_samples() {
    let axes = ["kernel.speed=1,2".parse().unwrap()];
    let subject = (sampled("1MiB=10ms 64MiB=640ms"), Search::default());
    let points = Baseline::new(Subject::Pipeline(&subject.0, &subject.1), &h100())
        .sweep(&axes, |_, _| Ok(()))
        .unwrap()
        .points;
    assert_relative_eq!(
        points[0].total.unwrap().ratio(points[1].total.unwrap()),
        2.0,
        max_relative = 0.01
    );
}

fn unchunked_program(runs: u64) -> Schedule {
    Schedule::new([Op::repeat(
        runs,
        [
            Transfer::h2d(1, Bytes::mib(64)).into(),
            Op::host(us(400.0)),
            Kernel::grid(1, 264 * 8, 1024, us(801.0)).into(),
            Op::host(us(3000.0)),
            Kernel::grid(1, 132, 1024, us(401.0)).into(),
            Kernel::grid(1, 2, 32, us(50.0)).into(),
            Transfer::d2h(1, Bytes::mib(16)).into(),
        ],
    )])
}

#[test]
fn a_traced_kernel_follows_the_data_or_the_gpu_or_neither() {
    let (pipeline, warnings) = Pipeline::from_program(&unchunked_program(1), &h100()).unwrap();
    assert_eq!((pipeline.input, pipeline.output), (Bytes::mib(64), Bytes::mib(16)));
    let of_a_quarter: Vec<(u64, f64)> = kernels(&pipeline, 4)[..3]
        .iter()
        .map(|kernel| (kernel.work.grid().unwrap().0, kernel.work.time().micros()))
        .collect();
    assert_eq!(of_a_quarter, [(264 * 2, 201.0), (132, 101.0), (1, 50.0)]);
    assert!(warnings[0].starts_with("The host spends 3 ms on something else"));
    let saved = Format::Toml.write(&pipeline).unwrap();
    assert_eq!(Pipeline::parse(&saved, Format::Toml).unwrap(), pipeline);
}

#[test]
fn a_trace_of_several_runs_gives_one_and_says_so() {
    let (pipeline, warnings) = Pipeline::from_program(&unchunked_program(3), &h100()).unwrap();
    assert_eq!(pipeline.input, Bytes::mib(64));
    assert!(warnings[0].contains("the same work 3 times"));
    let no_copies = Schedule::new([Kernel::timed(1, us(5.0)).into()]);
    assert!(
        Pipeline::from_program(&no_copies, &h100()).unwrap_err().to_string().contains("no copy")
    );
}

#[test]
fn a_preferred_order_is_tried_and_wins_only_a_tie() {
    let order = |samples, prefer| {
        let mut pipeline = sampled(samples);
        pipeline.prefer = prefer;
        tune(&pipeline, &Search::default(), &h100()).unwrap().best.plan.order
    };
    assert_eq!(order("1MiB=2us 64MiB=128us", None), Order::Depth);
    assert_eq!(order("1MiB=2us 64MiB=128us", Some(Order::Stages)), Order::Stages);
    // Kernels that are all floor gain by running side by side, which one stream rules out.
    assert_ne!(order("1MiB=2ms 64MiB=2ms", Some(Order::Stages)), Order::Stages);
}

#[test]
fn serial_kernels_do_not_overlap_on_any_number_of_streams() {
    // Each of six chunks takes 2 ms, however small, and so leaves room for the others.
    let mut pipeline = sampled("1MiB=2ms 64MiB=2ms");
    let total_us = |pipeline: &Pipeline| tuned(pipeline, &[6]).unwrap().best.total.micros();
    assert!(total_us(&pipeline) < 6.0 * 2000.0);
    pipeline.serial_kernels = true;
    // Only the first chunk's input and the last one's output, 0.2 ms each, are not hidden.
    assert_relative_eq!(total_us(&pipeline), 6.0 * 2000.0 + 2.0 * 210.0, max_relative = 0.01);
}
