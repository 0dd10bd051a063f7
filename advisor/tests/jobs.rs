//! Jobs with several arrays, ordinary memory, sources, waits and uneven work.

use approx::assert_relative_eq;
use lanecast_advisor::*;
use lanecast_model::{Bytes, Format, Profile, Time, simulate};

fn h100() -> Profile {
    Profile::built_in("h100").unwrap()
}

fn job(fields: &str) -> Pipeline {
    Pipeline::parse(&format!("version = 1\n{fields}"), Format::Toml).unwrap()
}

fn tuned(pipeline: &Pipeline) -> Tuning {
    tune(pipeline, &Search::default(), &h100()).unwrap()
}

fn only(chunks: u64, buffers: u32, order: Order) -> Search {
    Search {
        chunks: vec![chunks],
        streams: vec![buffers],
        orders: vec![order],
        ..Search::default()
    }
}

fn millis(pipeline: &Pipeline, search: &Search) -> f64 {
    tune(pipeline, search, &h100()).unwrap().best.total.micros() / 1e3
}

fn in_memory(memory: &str, megabytes: f64) -> Pipeline {
    let (input, output) = (format!("'{megabytes} MB'"), format!("'{} MB'", 2.0 * megabytes));
    job(&format!(
        "input = {input}\noutput = {output}\nkernel_time = '{megabytes} us'
        inputs = [{{ bytes = {input}, memory = '{memory}' }}]
        outputs = [{{ bytes = {output}, memory = '{memory}' }}]"
    ))
}

#[test]
fn every_plan_of_a_mixed_job_is_free_of_races_and_no_faster_than_the_bound() {
    let server = Profile::built_in("a100-x8").unwrap();
    let mut search = Search::default();
    (search.chunks, search.streams, search.gpus) = (vec![1, 11], vec![1, 2], vec![1, 2]);
    search.orders = vec![Order::Depth, Order::Breadth, Order::Stages, Order::Skewed];
    search.memory = vec![Buffering::Pageable, Buffering::Staged, Buffering::Registered];
    for (ends, selected) in [("ordinary", true), ("stream", false), ("stream", true)] {
        let pipeline = job(&format!(
            "input = 6000001\noutput = '3 MB'\nreduced = 1024\nwork = [1, 5, 0]\nruns = 3
            inputs = [{{ bytes = 1, memory = '{ends}' }}, {{ bytes = 2, memory = 'pinned' }}]
            outputs = [{{ bytes = 1, memory = 'device' }}, {{ bytes = 2, memory = '{ends}', selected = {selected} }}]
            samples = [{{ input = '1 MB', kernel_time = '90 us', waits = 'stream', after_waits = '20 us' }}]"
        ));
        let tuning = tune(&pipeline, &search, &server).unwrap();
        assert!(tuning.candidates.len() > 30);
        for Candidate { plan, total, .. } in &tuning.candidates {
            let schedule = pipeline.schedule(plan, &server);
            assert_eq!(simulate(&schedule, &server).unwrap().total, *total);
            assert!(*total >= tuning.lower_bound, "{plan}");
            let findings = explain(&schedule, &server).unwrap().findings;
            assert!(findings.iter().all(|finding| finding.kind != FindingKind::DataRace), "{plan}");
        }
    }
}

#[test]
fn ordinary_memory_is_staged_at_the_rate_of_all_threads() {
    let (pipeline, mut machine) = (in_memory("ordinary", 100.0), h100());
    machine.staging.threads = 4;
    machine.staging.thread_rate = "5 GB/s".parse().unwrap();
    machine.staging.memory_rate = "60 GB/s".parse().unwrap();
    let best = tune(&pipeline, &Search::default(), &machine).unwrap().best;
    assert_eq!((best.plan.memory, best.plan.threads), (Buffering::Staged, 4));
    // 300 MB take 15 ms of the threads' and 5 ms of the memory's.
    assert_relative_eq!(best.total.micros(), 20_000.0, max_relative = 0.04);
}

#[test]
fn sampled_staging_counts_in_place_of_the_profiles() {
    let mut pipeline = in_memory("ordinary", 100.0);
    let mut sample = Sample::new(Bytes::new(10_000_000), Time::from_micros(10.0));
    (sample.read_time, sample.write_time) = (Time::from_micros(500.0), Time::from_micros(700.0));
    pipeline.samples = vec![sample];
    let search = only(10, 3, Order::Stages);
    assert_relative_eq!(millis(&pipeline, &search), 12.0, max_relative = 0.03);
    // 200 MB come back in 3.7 ms. Five times as slow, they are the limit.
    pipeline.samples[0].copy_slowdown = Some([1.0, 5.0]);
    assert_relative_eq!(millis(&pipeline, &search), 5.0 * 3.7 + 1.4, max_relative = 0.1);
}

#[test]
fn a_ring_that_outgrows_the_caches_is_staged_as_slowly_as_larger_chunks_are() {
    let mut pipeline = in_memory("ordinary", 1000.0);
    pipeline.inputs[0].memory = Place::Pinned;
    pipeline.samples = [(10, 1.0), (20, 4.0)]
        .map(|(megabytes, write_millis)| Sample {
            write_time: Time::from_micros(1e3 * write_millis),
            ..Sample::new(Bytes::new(megabytes * 1_000_000), Time::from_micros(megabytes as f64))
        })
        .into();
    let with_slots = |slots| {
        let search = Search { memory: vec![Buffering::Staged], ..only(100, slots, Order::Stages) };
        millis(&pipeline, &search)
    };
    // Six slots of 10 MB are as large as the three of the sample that takes twice as long for a byte.
    assert_relative_eq!(with_slots(3), 100.0, max_relative = 0.03);
    assert_relative_eq!(with_slots(6), 200.0, max_relative = 0.03);
}

#[test]
fn no_plan_is_slower_than_the_plain_call() {
    for (megabytes, runs) in
        [0.004, 0.1, 2.0, 50.0].into_iter().flat_map(|size| [(size, None), (size, Some(1))])
    {
        let mut pipeline = in_memory("ordinary", megabytes);
        pipeline.runs = runs;
        let tuning = tuned(&pipeline);
        let plain =
            Search { chunks: vec![1], memory: vec![Buffering::Pageable], ..Search::default() };
        assert_eq!(tuning.serial, tune(&pipeline, &plain, &h100()).unwrap().best.total);
        let is_plain = tuning.best.total == tuning.serial;
        assert!(is_plain || tuning.best.total.scaled(1.05) < tuning.serial, "{megabytes}");
        assert!(!is_plain || tuning.plain_is_as_good);
        // Pinning a buffer alone takes longer than so small a job.
        assert!(is_plain || megabytes > 0.1 || runs.is_none());
    }
}

#[test]
fn memory_is_registered_only_where_that_is_safe_and_pays() {
    let memory_for = |memory: &str, runs: Option<u64>| {
        let mut pipeline = in_memory(memory, 100.0);
        pipeline.runs = runs;
        tuned(&pipeline).best.plan.memory
    };
    let offer = tuned(&in_memory("ordinary", 100.0)).registering.unwrap();
    // 300 MB are pinned at 31 GB/s and unpinned at 61.
    assert_relative_eq!(offer.setup.micros(), 14_600.0, max_relative = 0.2);
    assert_eq!(memory_for("ordinary", None), Buffering::Staged);
    assert_eq!(memory_for("ordinary", Some(100)), Buffering::Registered);
    assert_eq!(memory_for("mapped", Some(100)), Buffering::Staged);
    assert!(tuned(&in_memory("mapped", 100.0)).registering.is_none());
}

#[test]
fn the_printed_lines_include_the_set_up_only_if_the_time_does() {
    let mut pipeline = in_memory("pinned", 6.0);
    pipeline.setup_time = Time::from_micros(300.0);
    let search = only(4, 2, Order::Stages);
    let [kept, once, twice] = [None, Some(1), Some(2)].map(|runs| {
        pipeline.runs = runs;
        tune(&pipeline, &search, &h100()).unwrap()
    });
    let plan = "({1500000, 2, lanecast::Order::stages}, job, compute);";
    assert!(kept.call.starts_with(&format!("lanecast::Runner runner{plan}\nrunner.run();")));
    assert_eq!(once.call, format!("lanecast::run{plan}"));
    assert!(kept.setup > pipeline.setup_time);
    assert_eq!(once.best.total, kept.best.total + kept.setup);
    assert_eq!(twice.best.total, kept.best.total + kept.setup.scaled(0.5));
}

#[test]
fn what_stays_on_the_gpu_takes_no_time_on_the_link() {
    let mut pipeline = in_memory("pinned", 100.0);
    pipeline.outputs[0].memory = Place::Device;
    // 100 MB go in at 53 GB/s.
    assert_relative_eq!(millis(&pipeline, &Search::default()), 1.9, max_relative = 0.03);
}

#[test]
fn uneven_work_overlaps_the_copies_only_where_it_lies() {
    let mut pipeline =
        job("input = '530 MB'\noutput = 0\nsamples = [{ input = '1 MB', kernel_time = '19 us' }]");
    let search = only(128, 3, Order::Stages);
    // The copies and the kernels each take 10 ms, and a copy between events some 6 µs more.
    let copies = 10.0 + 128.0 * 0.006;
    assert_relative_eq!(millis(&pipeline, &search), copies, max_relative = 0.03);
    pipeline.work = vec![0.0, 1.0];
    assert_relative_eq!(millis(&pipeline, &search), copies / 2.0 + 10.0, max_relative = 0.03);
}

#[test]
fn a_function_that_waits_is_overlapped_by_the_skewed_order() {
    let waiting = |more: &str| {
        job(&format!(
            "input = '100 MB'\noutput = '540 MB'
            samples = [{{ input = '2 MB', kernel_time = '200 us', waits = 'stream', {more} }}]"
        ))
    };
    // Each chunk's output takes 200 us too, and the value that the function reads queues behind it.
    let early = waiting("after_waits = '180 us'");
    assert_relative_eq!(millis(&early, &only(50, 3, Order::Stages)), 20.0, max_relative = 0.1);
    assert_relative_eq!(millis(&early, &only(50, 3, Order::Skewed)), 11.0, max_relative = 0.1);
    assert_eq!(tuned(&early).best.plan.order, Order::Skewed);
    let twice = waiting("between_waits = '180 us'");
    assert_relative_eq!(millis(&twice, &only(50, 3, Order::Skewed)), 20.0, max_relative = 0.1);
}

#[test]
fn scratch_memory_counts_against_the_cap() {
    let pipeline = job("input = '1 GB'\noutput = '1 GB'\ndevice_memory = '100 MB'
        samples = [{ input = '10 MB', kernel_time = '200 us', scratch = '180 MB' }]");
    for Candidate { plan, device_bytes, .. } in tuned(&pipeline).candidates {
        assert!(
            device_bytes.get().abs_diff(20 * plan.chunk_bytes.get() * u64::from(plan.buffers))
                < 100
        );
        assert!(device_bytes.get() <= 100_000_000);
    }
}

#[test]
fn a_stream_has_the_rate_of_its_slowest_stage_and_the_latency_of_all() {
    let frames = |read: &str| {
        tuned(&job(&format!(
            "input = '1 GB'\noutput = '1 GB'\nalign = '1 MB'
            inputs = [{{ bytes = 1, memory = 'stream' }}]
            outputs = [{{ bytes = 1, memory = 'stream' }}]
            samples = [{{ input = '1 MB', kernel_time = '1 ms', read_time = '{read}', write_time = '2 ms' }}]"
        )))
    };
    for (read, rate, is_plain_enough) in
        [("500 us", 500.0, false), ("4 ms", 250.0, false), ("100 ms", 10.0, true)]
    {
        let tuning = frames(read);
        let flow = tuning.flow.unwrap();
        assert_eq!((tuning.best.plan.chunks, tuning.plain_is_as_good), (1000, is_plain_enough));
        assert_relative_eq!(flow.items_per_second, rate, max_relative = 0.01);
        assert_relative_eq!(flow.bytes_per_second, rate * 1e6, max_relative = 0.01);
        assert_relative_eq!(flow.latency.micros(), 3060.0, max_relative = 0.01);
    }
}

#[test]
fn mistakes_about_the_data_are_named() {
    for (fields, place) in [
        ("runs = 0", "runs"),
        ("staging_threads = 0", "staging_threads"),
        ("work = [1, -1]", "work[1]"),
        ("work = [nan]", "work[0]"),
        ("inputs = [{ bytes = 1, memory = 'pinned', selected = true }]", "inputs[0]"),
        ("outputs = [{ bytes = 1, memory = 'disk' }]", "unknown memory `disk`"),
        ("samples = [{ input = 4, kernel_time = '1 us', copy_slowdown = [0, 1] }]", "samples[0]"),
    ] {
        let text = format!("version = 1\ninput = 8\noutput = 8\nkernel_time = '1 us'\n{fields}");
        let error = Pipeline::parse(&text, Format::Toml).unwrap_err().to_string();
        assert!(error.contains(place), "{error}");
    }
}
