//! Following and cancelling a command.

use std::{ops::ControlFlow, sync::Mutex};

use lanecast_library::{ErrorKind, Observer, Progress, request, whatif};

struct Log {
    seen: Mutex<Vec<Progress>>,
    cancels_at_a_step: bool,
}

impl Observer for Log {
    fn observe(&self, progress: Progress) -> ControlFlow<()> {
        self.seen.lock().unwrap().push(progress);
        if self.cancels_at_a_step && progress.steps.is_some() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}

fn sweep_of(points: u32) -> request::Whatif {
    let depths: Vec<String> = (1..=points).map(|depth| depth.to_string()).collect();
    let schedule = Some(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/overlap.toml").into());
    let mut request = request::Whatif { schedule, ..Default::default() };
    request.machine.profile = Some("h100".into());
    request.vary = vec![format!("queues.depth={}", depths.join(",")).parse().unwrap()];
    request
}

#[test]
fn an_observer_is_told_each_stage_and_each_step() {
    let log = Log { seen: Mutex::default(), cancels_at_a_step: false };
    whatif(&sweep_of(2), &log).unwrap();
    let mut seen: Vec<_> = log.seen.lock().unwrap().iter().map(|at| (at.stage, at.steps)).collect();
    seen.sort();
    let steps = [None, Some((1, 2)), Some((2, 2))].map(|steps| ("simulating", steps));
    assert_eq!(seen, [&[("reading", None)], &steps[..]].concat());
}

#[test]
fn a_cancelled_command_stops_early_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut request = sweep_of(2000);
    request.html = Some(folder.path().join("page.html").into());
    let log = Log { seen: Mutex::default(), cancels_at_a_step: true };
    assert_eq!(whatif(&request, &log).unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(log.seen.lock().unwrap().len() < 1000);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_flag_stops_a_simulation_that_tells_no_progress() {
    use lanecast_library::model::{Kernel, Op, Profile, Schedule, Time, cancel_when, simulate};
    let run = |is_cancelled| {
        let work = move || {
            cancel_when(std::sync::Arc::new(std::sync::atomic::AtomicBool::new(is_cancelled)));
            let kernel = Op::from(Kernel::new(1, 1, 32, Time::from_micros(5.0)));
            simulate(&Schedule::new([kernel]), &Profile::built_in("h100").unwrap())
        };
        std::thread::spawn(work).join().unwrap()
    };
    assert!(run(false).is_ok());
    assert!(run(true).unwrap_err().to_string().contains("cancelled"));
}

#[test]
fn the_reading_of_a_trace_is_counted_in_bytes_and_can_be_cancelled() {
    let trace = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../validation/data/profiled/h100/k-means.memory.json.gz"
    );
    let request = request::Simulate { schedule: trace.into(), ..Default::default() };
    let log = Log { seen: Mutex::default(), cancels_at_a_step: true };
    assert_eq!(
        lanecast_library::simulate(&request, &log).unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    let last = *log.seen.lock().unwrap().last().unwrap();
    assert_eq!(
        (last.stage, last.steps.unwrap().1),
        ("reading", std::fs::metadata(trace).unwrap().len())
    );
}
