//! Finds the best way to run a pipeline, by simulating the candidates.

mod bound;
mod build;
mod compute;
mod curve;
mod from_program;
mod moved;
mod outlook;
mod pipeline;
mod plan;
mod samples;
mod scout;
mod search;
mod traced;

pub use pipeline::Pipeline;
pub use plan::{Buffering, Order, Plan};
pub use samples::Sample;
pub use search::Search;
pub use traced::{Traced, TracedKernel};

use lanecast_model::{
    Bytes, Error, Interval, Profile, Schedule, Time, json, simulate, simulate_abridged,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use self::{bound::Bounds, build::Builder, compute::Compute, outlook::Outlook, scout::Scout};
use crate::{Usage, usage};

/// Choices this close to the best are reported as good.
const GOOD: f64 = 1.05;
/// Choices this close to the fastest are a tie, which the simplest wins.
const TIE: f64 = 1.005;
/// Each stream needs buffers of its own, so more streams must gain more than the model's usual error.
const TIE_OF_STREAMS: f64 = 1.01;
/// Candidates are pruned against the batches before them, so threads cannot change the result.
const BATCH: usize = 32;

/// One way to run a pipeline, with its predicted time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Candidate {
    /// The choices.
    #[serde(flatten)]
    pub plan: Plan,
    /// The predicted time.
    #[serde(rename = "total_us", with = "json::Micros")]
    pub total: Time,
    /// Where its measured time is expected: as far either side as for the curve's point with as
    /// many chunks.
    #[serde(flatten)]
    pub interval: Interval,
    /// The memory that it needs on each GPU.
    #[serde(with = "json::ByteCount")]
    pub device_bytes: Bytes,
    /// The pinned host memory that it needs.
    #[serde(with = "json::ByteCount")]
    pub pinned_bytes: Bytes,
    /// Its time on a real GPU, if someone has filled that in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_us: Option<f64>,
}

/// The answer of [`tune`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Tuning {
    /// The simplest of the candidates within 0.5% of the fastest, or it on fewer streams within 1%.
    pub best: Candidate,
    /// Where its measured time is expected.
    #[serde(flatten)]
    pub interval: Interval,
    /// The time with one chunk.
    #[serde(rename = "serial_us", with = "json::Micros")]
    pub serial: Time,
    /// The time that the links, engines and SMs need, whatever the choices.
    #[serde(rename = "lower_bound_us", with = "json::Micros")]
    pub lower_bound: Time,
    /// The fewest and the most chunks of the stretch of the curve that is within 5% of the best.
    pub good_chunks: [u64; 2],
    /// How busy the best keeps each part of the machine, the busiest first.
    pub usage: Vec<Usage>,
    /// The best candidate for each number of chunks.
    pub curve: Vec<Candidate>,
    /// Every candidate that was simulated.
    pub candidates: Vec<Candidate>,
    /// The candidates whose lower bound showed that they need not be.
    pub pruned: usize,
    /// What the best one's time rests on that was not measured.
    pub assumptions: Vec<String>,
    /// The size of chunk whose kernel time would best settle the choice, if that is open.
    #[serde(rename = "next_sample_bytes", with = "json::OptionalByteCount")]
    pub next_sample: Option<Bytes>,
    /// The call of `lanecast.hpp` that runs the best.
    pub call: String,
}

/// Searches for the fastest way to run `pipeline` on the machine of `profile`.
pub fn tune(pipeline: &Pipeline, search: &Search, profile: &Profile) -> Result<Tuning, Error> {
    let plans = search.plans(pipeline, profile)?;
    let tuner = Tuner::new(pipeline, profile);
    let mut candidates = tuner.evaluate(&plans, search.everything)?;
    let winner = tuner.winner(&candidates).plan;
    // The curve goes on where the search was pruned, with the winner's other choices.
    let is_missing = |plan: &&Plan| {
        plan.is_like(&winner) && candidates.iter().all(|done| done.plan.chunks != plan.chunks)
    };
    let rest: Vec<Plan> = plans.iter().filter(is_missing).copied().collect();
    candidates.extend(tuner.evaluate(&rest, false)?);
    candidates.sort_by_key(|candidate| (candidate.plan.chunks, candidate.plan.complexity(None)));

    let outlooks: Vec<(Candidate, Outlook)> = candidates
        .par_chunk_by_mut(|a, b| a.plan.chunks == b.plan.chunks)
        .map(|same_chunks| tuner.set_intervals(same_chunks, &winner))
        .collect();
    let curve: Vec<Candidate> = outlooks.iter().map(|&(point, _)| point).collect();
    let at_best =
        curve.iter().position(|point| point.plan == winner).expect("the best is on the curve");
    let best = curve[at_best];
    let timeline = simulate_abridged(&tuner.schedule(&winner), profile)?;
    Ok(Tuning {
        best,
        interval: best.interval,
        serial: simulate(&tuner.schedule(&Plan::serial(pipeline, plans[0].memory)), profile)?.total,
        lower_bound: plans
            .iter()
            .map(|plan| tuner.bounds().of_hardware(plan))
            .min()
            .unwrap_or_default(),
        good_chunks: [
            last_good(&best, curve[..at_best].iter().rev()),
            last_good(&best, &curve[at_best..]),
        ],
        usage: usage(&timeline),
        pruned: plans.len() - candidates.len(),
        assumptions: outlook::assumptions(pipeline, &best, &tuner.compute, profile),
        next_sample: outlook::next_sample(pipeline, &best, &outlooks),
        call: winner.to_cpp(),
        curve,
        candidates,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// Finds the winner that [`tune`] does.
    Full,
    /// Follows trends, and on rare occasions misses that winner.
    Quick,
}

/// The winner alone, which is all that a what-if study needs. Its interval has no width yet.
pub(crate) fn best(
    pipeline: &Pipeline,
    search: &Search,
    profile: &Profile,
    effort: Effort,
) -> Result<Candidate, Error> {
    let plans = search.plans(pipeline, profile)?;
    let tuner = Tuner::new(pipeline, profile);
    let candidates = if effort == Effort::Quick && *search == Search::default() {
        Scout::candidates(&tuner, plans)?
    } else {
        tuner.evaluate(&plans, true)?
    };
    Ok(tuner.winner(&candidates))
}

pub(crate) fn interval_of(
    candidate: &Candidate,
    pipeline: &Pipeline,
    profile: &Profile,
) -> Interval {
    Outlook::of(candidate, pipeline, &Compute::new(pipeline, profile), profile).interval
}

struct Tuner<'a> {
    pipeline: &'a Pipeline,
    profile: &'a Profile,
    compute: Compute<'a>,
}

impl<'a> Tuner<'a> {
    fn new(pipeline: &'a Pipeline, profile: &'a Profile) -> Self {
        Self { pipeline, profile, compute: Compute::new(pipeline, profile) }
    }

    fn schedule(&self, plan: &Plan) -> Schedule {
        Builder::new(self.pipeline, plan, &self.compute, self.profile).schedule()
    }

    fn bounds(&self) -> Bounds<'_> {
        Bounds { pipeline: self.pipeline, compute: &self.compute, profile: self.profile }
    }

    /// Its interval has no width yet.
    fn candidate(&self, plan: &Plan) -> Result<Candidate, Error> {
        let total = simulate(&self.schedule(plan), self.profile)?.total;
        let (device_bytes, pinned_bytes) = plan.memory_needed(self.pipeline);
        let interval = Interval::exactly(total);
        Ok(Candidate {
            plan: *plan,
            total,
            interval,
            device_bytes,
            pinned_bytes,
            measured_us: None,
        })
    }

    fn evaluate(&self, plans: &[Plan], prune: bool) -> Result<Vec<Candidate>, Error> {
        let mut by_bound: Vec<(Time, Plan)> =
            plans.iter().map(|plan| (self.bounds().of_plan(plan), *plan)).collect();
        by_bound.sort_by_key(|&(bound, plan)| (bound, plan.chunks));
        let candidate = |(_, plan): &(Time, Plan)| self.candidate(plan);
        let mut candidates: Vec<Candidate> = Vec::new();
        let mut fastest = Time::MAX;
        for batch in by_bound.chunks(if prune { BATCH } else { usize::MAX }) {
            let hopeful = batch.par_iter().filter(|(bound, _)| *bound <= fastest.scaled(GOOD));
            let done: Vec<Candidate> = hopeful.map(candidate).collect::<Result<_, Error>>()?;
            fastest = done.iter().map(|candidate| candidate.total).fold(fastest, Time::min);
            candidates.extend(done);
        }
        Ok(candidates)
    }

    /// Works out the interval of the curve's point among `same_chunks`, and gives that point.
    ///
    /// An interval takes a dozen simulations, so the others get the same one in proportion.
    fn set_intervals(&self, same_chunks: &mut [Candidate], winner: &Plan) -> (Candidate, Outlook) {
        let own_best = self.simplest_near_fastest(same_chunks);
        let mut point = same_chunks
            .iter()
            .copied()
            .find(|candidate| candidate.plan == *winner)
            .unwrap_or(own_best);
        let outlook = Outlook::of(&point, self.pipeline, &self.compute, self.profile);
        point.interval = outlook.interval;
        for candidate in same_chunks {
            candidate.interval = point.interval.scaled(candidate.total.ratio(point.total));
        }
        (point, outlook)
    }

    /// Where the issue time is only estimated, a small gain is not worth being bound by the host if
    /// that turns out slower. So fewer chunks that nearly tie win if they are better on average.
    fn winner(&self, candidates: &[Candidate]) -> Candidate {
        let fastest = self.simplest_near_fastest(candidates);
        if self.pipeline.issue_uncertainty <= Pipeline::MEASURED_ISSUE_UNCERTAINTY {
            return fastest;
        }
        let on_average = |candidate: &Candidate| {
            let builder = Builder::new(self.pipeline, &candidate.plan, &self.compute, self.profile);
            let slower =
                builder.with_issue_scaled(self.pipeline.issue_uncertainty.exp()).schedule();
            candidate.total
                + simulate(&slower, self.profile).map_or(candidate.total, |run| run.total)
        };
        let least =
            candidates.iter().map(|candidate| candidate.total).fold(fastest.total, Time::min);
        let is_good = |other: &&Candidate| {
            other.plan.chunks < fastest.plan.chunks && other.total <= least.scaled(TIE_OF_STREAMS)
        };
        let fewer: Vec<Candidate> = candidates.iter().filter(is_good).copied().collect();
        if fewer.is_empty() {
            return fastest;
        }
        std::cmp::min_by_key(fastest, self.simplest_near_fastest(&fewer), on_average)
    }

    fn simplest_near_fastest(&self, candidates: &[Candidate]) -> Candidate {
        let fastest = candidates.iter().map(|candidate| candidate.total).min().unwrap_or_default();
        let within = |margin: f64| {
            let limit = fastest.scaled(margin).max(fastest);
            candidates.iter().filter(move |candidate| candidate.total <= limit)
        };
        let simplest = within(TIE)
            .min_by_key(|candidate| candidate.plan.complexity(self.pipeline.prefer))
            .expect("a search has at least one plan");
        let Plan { streams, buffers, .. } = simplest.plan;
        *within(TIE_OF_STREAMS)
            .filter(|candidate| Plan { streams, buffers, ..candidate.plan } == simplest.plan)
            .min_by_key(|candidate| candidate.plan.buffers)
            .unwrap_or(simplest)
    }
}

/// The chunks of the last of `points` before one that is over 5% slower than the best.
fn last_good<'a>(best: &Candidate, points: impl IntoIterator<Item = &'a Candidate>) -> u64 {
    let good = points.into_iter().take_while(|point| point.total <= best.total.scaled(GOOD));
    good.last().map_or(best.plan.chunks, |point| point.plan.chunks)
}
