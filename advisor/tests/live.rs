//! The planner of a job at hand, on a job whose times are known and whose clock is its own.

use std::ops::Range;

use lanecast_advisor::{
    Order, Search,
    live::{Budget, Choice, Conditions, Cut, Data, Job, Measurement, Planner, Shape},
};
use lanecast_model::{Bytes, Error, Profile, Time};

const ROW: Bytes = Bytes::kib(32);
const ROWS: u64 = 1024;

#[derive(Default)]
struct Known {
    clock: Time,
    first_use: Time,
    /// So many rows at the start take no time.
    blank: u64,
    /// Whether the plans' true times differ by only a tenth as much.
    is_flat: bool,
    sampled: Vec<u64>,
    ran: Vec<Cut>,
}

impl Known {
    /// The prediction cannot know that a run is quickest with 12 chunks and 3 buffers.
    fn true_time(&self, cut: Cut) -> Time {
        let off = cut.rows.abs_diff(ROWS.div_ceil(12)) + 10 * u64::from(cut.buffers.abs_diff(3));
        Time::from_micros(11_000.0 + if self.is_flat { 1.0 } else { 10.0 } * off as f64)
    }

    fn kernels(&self, rows: &Range<u64>) -> Time {
        Time::from_micros(20.0 + 10.0 * rows.end.saturating_sub(rows.start.max(self.blank)) as f64)
    }
}

impl Job for Known {
    type Error = Error;

    fn now(&self) -> Result<Time, Error> {
        Ok(self.clock)
    }

    fn glance(&mut self, rows: Range<u64>) -> Result<Option<(Time, Bytes)>, Error> {
        self.clock += self.kernels(&rows);
        Ok(Some((self.kernels(&rows), ROW * (rows.end - rows.start))))
    }

    fn sample(&mut self, place: Range<u64>) -> Result<Option<Measurement>, Error> {
        let (kernels, host, rows) =
            (self.kernels(&place), Time::from_micros(20.0), place.end - place.start);
        self.clock += self.first_use + kernels * 5;
        self.sampled.push(rows);
        Ok(Some(Measurement {
            kernels,
            host,
            waits: false,
            setup: self.first_use,
            peak: ROW * rows * 2,
            output_row: ROW,
        }))
    }

    fn run(&mut self, cut: Cut) -> Result<bool, Error> {
        self.clock += self.true_time(cut);
        self.ran.push(cut);
        Ok(true)
    }
}

fn choose(job: &mut Known, seconds: f64) -> Choice {
    plan(job, seconds).0
}

/// The choice, and the least time that is predicted.
fn plan(job: &mut Known, seconds: f64) -> (Choice, Time) {
    let room = Bytes::mib(1024);
    let shape =
        Shape { rows: ROWS, row: ROW, gpu_memory: room, free_memory: room, staging_room: room };
    let profile = Profile::built_in("h100").unwrap();
    let conditions =
        Conditions { profile, data: Data { overhead: Time::from_micros(30.0), ..Data::default() } };
    let mut planner = Planner::new(job, shape, Search::default()).unwrap();
    let length = Time::from_micros(seconds * 1e6);
    let budget = Budget { start: job.clock, length, start_up: Time::ZERO };
    let choice = planner.choose(job, &conditions, budget).unwrap();
    (choice, planner.plans(&conditions).unwrap()[0].1)
}

#[test]
fn a_trial_finds_the_plan_that_is_really_fastest() {
    let mut job = Known::default();
    let choice = choose(&mut job, 2.0);
    assert_eq!(choice.cut, Cut { rows: ROWS.div_ceil(12), buffers: 3, order: Order::Stages });
    assert_eq!(choice.measured, Some(Time::from_micros(11_000.0)));
    assert!(job.clock < Time::from_micros(2e6));
}

#[test]
fn among_plans_that_are_as_fast_the_one_with_the_fewest_chunks_is_taken() {
    let mut job = Known { is_flat: true, ..Known::default() };
    let choice = choose(&mut job, 2.0);
    let is_tied = |cut: &&Cut| job.true_time(**cut) <= Time::from_micros(11_220.0);
    assert_eq!(Some(choice.cut.rows), job.ran.iter().filter(is_tied).map(|cut| cut.rows).max());
    assert!(choice.cut.rows >= ROWS / 8);
    assert_eq!(choice.measured, Some(job.true_time(choice.cut)));
}

#[test]
fn without_time_for_five_runs_nothing_is_run_and_the_deepest_ring_is_taken() {
    let mut job = Known::default();
    let choice = choose(&mut job, 0.05);
    assert_eq!((choice.measured, choice.cut.buffers, job.ran.len()), (None, 4, 0));
}

#[test]
fn a_cold_process_samples_the_sizes_that_a_warm_one_does() {
    let [warm, cold] = [0.0, 1.5e6].map(|first_use| {
        let mut job = Known { first_use: Time::from_micros(first_use), ..Known::default() };
        choose(&mut job, 1.8);
        job.sampled
    });
    assert!(warm.len() >= 3);
    assert_eq!(cold, warm);
}

#[test]
fn work_that_depends_on_the_data_is_seen_wherever_it_lies() {
    // A quarter of the rows take 2.56 ms, and cannot start before the others' 24 MiB have gone in.
    let (_, predicted) = plan(&mut Known { blank: ROWS * 3 / 4, ..Known::default() }, 2.0);
    assert!((3000.0..3900.0).contains(&predicted.micros()), "{predicted}");
}
