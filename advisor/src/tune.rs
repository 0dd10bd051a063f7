//! Finds the best way to run a pipeline, by simulating the candidates.

mod bound;
mod build;
mod pipeline;
mod plan;
mod search;

pub use pipeline::Pipeline;
pub use plan::{Buffering, Order, Plan};
pub use search::Search;

use lanecast_model::{Bytes, Error, Interval, Profile, Time, simulate, simulate_timeline};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Usage, usage};

/// Choices this close to the best are reported as good.
const GOOD: f64 = 1.05;
/// Choices this close to the fastest are a tie, which the simplest wins.
const TIE: f64 = 1.005;
/// Candidates are pruned against the batches before them, so threads cannot change the result.
const BATCH: usize = 32;

/// One way to run a pipeline, with its predicted time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The choices.
    #[serde(flatten)]
    pub plan: Plan,
    /// The predicted time.
    #[serde(rename = "total_us", serialize_with = "Time::serialize_micros")]
    pub total: Time,
    /// The memory that it needs on each GPU.
    #[serde(serialize_with = "Bytes::serialize_count")]
    pub device_bytes: Bytes,
    /// The pinned host memory that it needs.
    #[serde(serialize_with = "Bytes::serialize_count")]
    pub pinned_bytes: Bytes,
}

/// The best candidate for one number of chunks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The candidate.
    #[serde(flatten)]
    pub candidate: Candidate,
    /// Where its measured time is expected.
    #[serde(flatten)]
    pub interval: Interval,
    /// Its time on a real GPU, if someone has filled that in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_us: Option<f64>,
}

/// The answer of [`tune`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// The simplest of the candidates within 0.5% of the fastest.
    pub best: Candidate,
    /// Where its measured time is expected.
    #[serde(flatten)]
    pub interval: Interval,
    /// The time with one chunk.
    #[serde(rename = "serial_us", serialize_with = "Time::serialize_micros")]
    pub serial: Time,
    /// The time that the links, engines and SMs need, whatever the choices.
    #[serde(rename = "lower_bound_us", serialize_with = "Time::serialize_micros")]
    pub lower_bound: Time,
    /// The fewest and the most chunks of the stretch of the curve that is within 5% of the best.
    pub good_chunks: [u64; 2],
    /// How busy the best keeps each part of the machine, the busiest first.
    pub usage: Vec<Usage>,
    /// The best candidate for each number of chunks.
    pub curve: Vec<CurvePoint>,
    /// Every candidate that was simulated.
    pub candidates: Vec<Candidate>,
    /// The candidates whose lower bound showed that they need not be.
    pub pruned: usize,
}

/// Searches for the fastest way to run `pipeline` on the machine of `profile`.
pub fn tune(pipeline: &Pipeline, search: &Search, profile: &Profile) -> Result<Tuning, Error> {
    let plans = search.plans(pipeline, profile)?;
    let mut candidates = evaluate(&plans, pipeline, profile, search.everything)?;
    let best = simplest_near_fastest(&candidates);
    // The curve goes on where the search was pruned, with the winner's other choices.
    let missing = |plan: &&Plan| {
        plan.is_like(&best.plan) && candidates.iter().all(|done| done.plan.chunks != plan.chunks)
    };
    let rest: Vec<Plan> = plans.iter().filter(missing).copied().collect();
    candidates.extend(evaluate(&rest, pipeline, profile, false)?);
    candidates.sort_by_key(|candidate| (candidate.plan.chunks, candidate.plan.complexity()));

    let point = |same_chunks: &[Candidate]| {
        let candidate =
            if same_chunks.contains(&best) { best } else { simplest_near_fastest(same_chunks) };
        let interval = Interval::around(
            candidate.total,
            &build::schedule(pipeline, &candidate.plan, profile),
            profile,
        )?;
        Ok(CurvePoint { candidate, interval, measured_us: None })
    };
    let curve: Vec<CurvePoint> = candidates
        .par_chunk_by(|a, b| a.plan.chunks == b.plan.chunks)
        .map(point)
        .collect::<Result<_, Error>>()?;
    let at_best =
        curve.iter().position(|point| point.candidate == best).expect("the best is on the curve");
    let last_good = |points: &mut dyn Iterator<Item = &CurvePoint>| {
        let good = points.take_while(|point| point.candidate.total <= best.total.scaled(GOOD));
        good.last().map_or(best.plan.chunks, |point| point.candidate.plan.chunks)
    };
    let serial = Plan::serial(pipeline, plans[0].memory);
    Ok(Tuning {
        best,
        interval: curve[at_best].interval,
        serial: simulate(&build::schedule(pipeline, &serial, profile), profile)?.total,
        lower_bound: plans
            .iter()
            .map(|plan| bound::of_hardware(pipeline, plan, profile))
            .min()
            .unwrap_or_default(),
        good_chunks: [
            last_good(&mut curve[..at_best].iter().rev()),
            last_good(&mut curve[at_best..].iter()),
        ],
        usage: usage(&simulate_timeline(
            &build::schedule(pipeline, &best.plan, profile).shortened(200_000),
            profile,
        )?),
        pruned: plans.len() - candidates.len(),
        curve,
        candidates,
    })
}

/// The winner alone, which is all that a what-if study needs.
pub(crate) fn best(
    pipeline: &Pipeline,
    search: &Search,
    profile: &Profile,
) -> Result<Candidate, Error> {
    let plans = search.plans(pipeline, profile)?;
    Ok(simplest_near_fastest(&evaluate(&plans, pipeline, profile, true)?))
}

fn evaluate(
    plans: &[Plan],
    pipeline: &Pipeline,
    profile: &Profile,
    prune: bool,
) -> Result<Vec<Candidate>, Error> {
    let mut by_bound: Vec<(Time, Plan)> =
        plans.iter().map(|plan| (bound::of_plan(pipeline, plan, profile), *plan)).collect();
    by_bound.sort_by_key(|&(bound, plan)| (bound, plan.chunks));
    let candidate = |&(_, plan): &(Time, Plan)| {
        let total = simulate(&build::schedule(pipeline, &plan, profile), profile)?.total;
        let (device_bytes, pinned_bytes) = plan.memory_needed(pipeline);
        Ok(Candidate { plan, total, device_bytes, pinned_bytes })
    };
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

fn simplest_near_fastest(candidates: &[Candidate]) -> Candidate {
    let fastest = candidates.iter().map(|candidate| candidate.total).min().unwrap_or_default();
    let tied =
        candidates.iter().filter(|candidate| candidate.total <= fastest.scaled(TIE).max(fastest));
    *tied
        .min_by_key(|candidate| candidate.plan.complexity())
        .expect("a search has at least one plan")
}
