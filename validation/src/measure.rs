//! Measures many schedules in rounds, so that a machine's drift falls on all of them alike.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use lanecast_hardware::{Bench, Error, Run};
use lanecast_model::{Op, Schedule, Time};
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use crate::{Case, MeasurementSet, statistics::median};

const MOST_SYNCS: usize = 8;
/// Once a process has used more streams than this at a time, each launch costs it a sixth more for good.
const HARMLESS_STREAMS: usize = 64;

/// How often each schedule is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
        Self { rounds: 12, runs: 3, warm_up: 1, time_limit: None }
    }
}

/// Measures named schedules. `progress` is told the visits done and the visits planned, and stops it with an error.
pub fn measure(
    bench: &mut Bench,
    schedules: Vec<(String, Schedule)>,
    plan: Rounds,
    progress: impl Fn(u64, u64) -> Result<(), lanecast_model::Error>,
) -> Result<MeasurementSet, Error> {
    let (rounds, runs) = (plan.rounds.max(1), plan.runs.max(1));
    let visits = u64::from(rounds) * schedules.len() as u64;
    let mut timed = vec![Vec::new(); schedules.len()];
    let (mut random, mut visits_done) = (ChaCha8Rng::seed_from_u64(0), 0);
    let mut round = |order: &mut Vec<usize>| -> Result<(), Error> {
        // A case leaves the caches and the driver in some state, so each round has its own order.
        order.shuffle(&mut random);
        for &index in &*order {
            progress(visits_done, visits)?;
            let (name, schedule) = &schedules[index];
            let runs = bench.time(schedule, plan.warm_up, runs);
            timed[index].push(runs.map_err(|error| within(name, error))?);
            visits_done += 1;
        }
        Ok(())
    };
    let [mut first, mut last] = batches(&schedules);
    let (start, mut rounds_done) = (Instant::now(), 0);
    while rounds_done < rounds {
        round(&mut first)?;
        rounds_done += 1;
        if plan
            .time_limit
            .is_some_and(|limit| start.elapsed() / rounds_done * (rounds_done + 1) > limit)
        {
            break;
        }
    }
    (0..rounds_done).try_for_each(|_| round(&mut last))?;
    let cases = schedules
        .into_iter()
        .zip(&timed)
        .map(|((name, schedule), runs)| case(name, with_stand_ins(schedule), runs));
    let method = method(rounds_done, runs, plan.warm_up);
    Ok(MeasurementSet::new(bench.device().clone(), method, cases.collect()))
}

/// The cases to measure first, and those which would spoil them, by their indices.
fn batches(schedules: &[(String, Schedule)]) -> [Vec<usize>; 2] {
    let is_harmless = |&index: &usize| {
        let streams = schedules[index].1.written_ops().filter_map(Op::stream);
        BTreeSet::from_iter(streams).len() <= HARMLESS_STREAMS
    };
    let (harmless, others): (Vec<_>, _) = (0..schedules.len()).partition(is_harmless);
    if harmless.is_empty() { [others, harmless] } else { [harmless, others] }
}

/// The schedule as it ran: stand-ins took the place of any real kernels.
fn with_stand_ins(mut schedule: Schedule) -> Schedule {
    schedule.source = None;
    schedule.recorded_on = None;
    schedule.recorded_machine = None;
    schedule.edit(|_, op| {
        if let Some(kernel) = op.kernel_mut() {
            kernel.real = false;
        }
    });
    schedule
}

fn method(rounds: u32, runs: u32, warm_up: u32) -> String {
    format!(
        "lanecast {}, CUDA driver API, pinned host threads; {rounds} rounds over all cases, each in a \
         new order, on streams kept between cases, {runs} timed runs a round, after at least {warm_up} warm-up runs",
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_on_very_many_streams_come_last() {
        let on = |streams| (String::new(), Schedule::new((1..=streams).map(Op::sync_stream)));
        assert_eq!(batches(&[on(65), on(64), on(1)]), [vec![1, 2], vec![0]]);
        assert_eq!(batches(&[on(65)]), [vec![0], vec![]]);
    }
}
