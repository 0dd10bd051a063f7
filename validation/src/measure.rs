//! Measures many schedules in rounds, so that a machine's drift falls on all of them alike.

use std::time::{Duration, Instant};

use lanecast_hardware::{Bench, Error, Run};
use lanecast_model::{Schedule, Time};

use crate::{Case, MeasurementSet, statistics::median};

const MOST_SYNCS: usize = 8;

/// How often each schedule is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rounds {
    /// The visits to each schedule.
    pub rounds: u32,
    /// The timed runs on each visit.
    pub runs: u32,
    /// The least number of untimed runs before them.
    pub warm_up: u32,
    /// No round is begun that would end after this long.
    pub time_limit: Option<Duration>,
}

impl Default for Rounds {
    fn default() -> Self {
        Self { rounds: 5, runs: 5, warm_up: 2, time_limit: None }
    }
}

/// Measures named schedules. `progress` is told the visits done and the visits planned.
pub fn measure(
    bench: &mut Bench,
    schedules: Vec<(String, Schedule)>,
    plan: Rounds,
    progress: impl Fn(u64, u64),
) -> Result<MeasurementSet, Error> {
    let (rounds, runs) = (plan.rounds.max(1), plan.runs.max(1));
    let visits = u64::from(rounds) * schedules.len() as u64;
    let mut timed = vec![Vec::new(); schedules.len()];
    let (start, mut rounds_done) = (Instant::now(), 0);
    while rounds_done < rounds {
        for (index, (name, schedule)) in schedules.iter().enumerate() {
            progress(u64::from(rounds_done) * schedules.len() as u64 + index as u64, visits);
            let runs = bench.time(schedule, plan.warm_up, runs);
            timed[index].push(runs.map_err(|error| within(name, error))?);
        }
        rounds_done += 1;
        if plan
            .time_limit
            .is_some_and(|limit| start.elapsed() / rounds_done * (rounds_done + 1) > limit)
        {
            break;
        }
    }
    let cases = schedules
        .into_iter()
        .zip(&timed)
        .map(|((name, schedule), runs)| case(name, schedule, runs));
    let method = method(rounds_done, runs, plan.warm_up);
    Ok(MeasurementSet::new(bench.device().clone(), method, cases.collect()))
}

fn method(rounds: u32, runs: u32, warm_up: u32) -> String {
    format!(
        "lanecast {}, CUDA driver API, pinned host threads; {rounds} rounds over all cases, {runs} \
         timed runs a round, after at least {warm_up} warm-up runs",
        env!("CARGO_PKG_VERSION")
    )
}

/// Sums up the rounds of one schedule, of which there is at least one with a run.
pub(crate) fn case(name: String, schedule: Schedule, rounds: &[Vec<Run>]) -> Case {
    let typical = |time: &dyn Fn(&Run) -> Time| {
        Time::from_micros(median(rounds.iter().flatten().map(|run| time(run).micros()))).micros()
    };
    let syncs = Some(rounds[0][0].syncs.len()).filter(|&syncs| syncs <= MOST_SYNCS).unwrap_or(0);
    let totals = |round: &Vec<Run>| round.iter().map(|run| run.total.micros()).collect();
    Case {
        name,
        schedule,
        total_us: rounds.iter().map(totals).collect(),
        issued_us: typical(&|run| run.issued),
        syncs_us: (0..syncs).map(|index| typical(&|run| run.syncs[index])).collect(),
        operations_us: Vec::new(),
    }
}

/// Names the case that a schedule's mistake is in.
fn within(case: &str, error: Error) -> Error {
    if let Error::Schedule(mistake) = error { Error::Schedule(mistake.within(case)) } else { error }
}
