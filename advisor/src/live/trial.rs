//! Times the plans that the prediction cannot tell apart, for as long as there is time.

use std::cmp::Reverse;

use lanecast_model::Time;

use super::{
    deadline::Deadline,
    job::{Cut, Job},
};

/// Plans that are predicted within this factor of the best take part.
const CLOSE: f64 = 1.15;
/// Each round times those again that are within its factor of the leader.
const FIRST_ROUND: f64 = 1.04;
const FINAL_ROUNDS: [f64; 12] =
    [1.12, 1.08, 1.06, 1.05, 1.04, 1.04, 1.03, 1.03, 1.02, 1.02, 1.02, 1.02];
/// Within this factor of the fastest, fewer chunks win, as they suffer less when the host is busy.
const TIE: f64 = 1.02;
/// A plan is timed up to this often at once, while that is brief.
const FIRST_TIMINGS: u64 = 3;
const BRIEF: Time = Time::from_nanos(20_000_000);
/// With time for fewer runs there is no trial. For the ample number, sampling ends early.
const FEWEST_RUNS: u64 = 5;
pub(super) const AMPLE_RUNS: u64 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    pub cut: Cut,
    /// Its median time, if there was time for a trial.
    pub measured: Option<Time>,
    pub timed_plans: usize,
}

pub(super) struct Trial<'j, J> {
    job: &'j mut J,
    deadline: Deadline,
    timed: Vec<(Cut, Vec<Time>)>,
}

impl<'j, J: Job> Trial<'j, J> {
    pub(super) fn new(job: &'j mut J, deadline: Deadline) -> Self {
        Self { job, deadline, timed: Vec::new() }
    }

    /// `predicted` has the best first. `between` gives plans near one whose sizes were not sampled,
    /// for which a library may take `setup` to get ready.
    pub(super) fn fastest(
        mut self,
        predicted: &[(Cut, Time)],
        between: impl Fn(Cut) -> Vec<Cut>,
        start_up: Time,
        setup: Time,
    ) -> Result<Choice, J::Error> {
        let (best, usual) = predicted[0];
        let is_close = |(cut, time): &(Cut, Time)| (*time <= usual.scaled(CLOSE)).then_some(*cut);
        let close: Vec<Cut> = predicted.iter().filter_map(is_close).collect();
        let of_size = |rows: u64| close.iter().copied().filter(move |cut| cut.rows == rows);
        // Untimed, more buffers are the better guess, as they even out the host's pace.
        let deepest =
            |like: Cut| of_size(like.rows).rev().max_by_key(|cut| cut.buffers).unwrap_or(like);
        let guess = deepest(best);

        if close.len() > 1 && self.deadline.allows(self.job, usual * FEWEST_RUNS, start_up)? {
            self.enter(close.iter().copied().map(deepest), usual, Time::ZERO)?;
            self.enter(of_size(self.leader(guess).cut.rows), usual, Time::ZERO)?;
            self.time_contenders(FIRST_ROUND)?;
            self.enter(between(self.leader(guess).cut), usual, setup)?;
            for margin in FINAL_ROUNDS {
                self.time_contenders(margin)?;
            }
        }
        Ok(self.sturdiest(self.leader(guess)))
    }

    fn enter(
        &mut self,
        cuts: impl IntoIterator<Item = Cut>,
        usual: Time,
        setup: Time,
    ) -> Result<(), J::Error> {
        let timings = (BRIEF.ratio(usual) as u64).clamp(1, FIRST_TIMINGS);
        for cut in cuts {
            let is_new = self.timed.iter().all(|(known, _)| *known != cut);
            if !is_new || !self.deadline.allows(self.job, usual * (1 + timings), setup)? {
                continue;
            }
            let runs: Option<Vec<Time>> =
                (0..=timings).map(|_| self.time(cut)).collect::<Result<_, _>>()?;
            // The first run fills the allocator's caches, so it only warms up.
            if let Some([first, times @ ..]) = runs.as_deref() {
                self.deadline.excuse(*first - median(times));
                self.timed.push((cut, times.to_vec()));
            }
        }
        Ok(())
    }

    fn time_contenders(&mut self, margin: f64) -> Result<(), J::Error> {
        let medians: Vec<Time> = self.timed.iter().map(|(_, times)| median(times)).collect();
        let limit = medians.iter().min().map_or(Time::ZERO, |least| least.scaled(margin));
        let contenders: Vec<usize> =
            (0..medians.len()).filter(|&index| medians[index] <= limit).collect();
        let round: Time = contenders.iter().map(|&index| medians[index]).sum();
        if contenders.len() > 1
            && self.deadline.allows(self.job, round.scaled(margin), Time::ZERO)?
        {
            for index in contenders {
                let time = self.time(self.timed[index].0)?;
                self.timed[index].1.extend(time);
            }
        }
        Ok(())
    }

    fn time(&mut self, cut: Cut) -> Result<Option<Time>, J::Error> {
        let start = self.job.now()?;
        Ok(self.job.run(cut)?.then_some(self.job.now()? - start))
    }

    fn sturdiest(&self, leader: Choice) -> Choice {
        let Some(least) = leader.measured else { return leader };
        let medians = self.timed.iter().map(|(cut, times)| (*cut, median(times)));
        let tied = medians.filter(|&(_, time)| time <= least.scaled(TIE));
        let (cut, time) = tied
            .max_by_key(|&(cut, time)| (cut.rows, Reverse(time)))
            .unwrap_or((leader.cut, least));
        Choice { cut, measured: Some(time), ..leader }
    }

    fn leader(&self, otherwise: Cut) -> Choice {
        let leader = self.timed.iter().min_by_key(|(_, times)| median(times));
        Choice {
            cut: leader.map_or(otherwise, |&(cut, _)| cut),
            measured: leader.map(|(_, times)| median(times)),
            timed_plans: self.timed.len(),
        }
    }
}

fn median(times: &[Time]) -> Time {
    let mut sorted = times.to_vec();
    sorted.sort_unstable();
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]).scaled(0.5)
}
