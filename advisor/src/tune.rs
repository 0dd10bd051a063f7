//! Finds the best way to run a pipeline, by simulating the candidates.

mod bound;
mod build;
mod candidate;
mod choices;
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
mod tuner;

pub use candidate::Candidate;
pub use choices::{Buffering, Order};
pub use pipeline::Pipeline;
pub use plan::Plan;
pub use samples::Sample;
pub use search::Search;
pub use traced::{Traced, TracedKernel};

use lanecast_model::{Bytes, Error, Interval, Profile, Time, json, simulate, simulate_abridged};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use self::{candidate::GOOD, compute::Compute, outlook::Outlook, scout::Scout, tuner::Tuner};
use crate::{Usage, usage};

/// The answer of [`tune`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Tuning {
    /// The simplest of the candidates within 0.5% of the fastest, or it on fewer streams within 1%.
    pub best: Candidate,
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
    let candidates = if effort == Effort::Quick
        && *search == Search::default()
        && pipeline.can_be_pinned(profile)
    {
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

/// The chunks of the last of `points` before one that is over 5% slower than the best.
fn last_good<'a>(best: &Candidate, points: impl IntoIterator<Item = &'a Candidate>) -> u64 {
    let good = points.into_iter().take_while(|point| point.total <= best.total.scaled(GOOD));
    good.last().map_or(best.plan.chunks, |point| point.plan.chunks)
}
