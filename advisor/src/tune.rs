//! Finds the best way to run a pipeline, by simulating the candidates.

mod arrays;
mod best;
mod bound;
mod build;
mod candidate;
mod choices;
mod compute;
mod curve;
mod flow;
mod from_program;
mod header;
mod host_work;
mod moved;
mod outlook;
mod parts;
mod pipeline;
mod plan;
mod registering;
mod samples;
mod scout;
mod search;
mod setup;
mod traced;
mod tuner;
mod unevenness;

pub use arrays::{Array, Place};
pub(crate) use best::{Effort, best, interval_of};
pub use candidate::Candidate;
pub use choices::{Buffering, Order, Wait};
pub use flow::Flow;
pub use pipeline::Pipeline;
pub use plan::Plan;
pub use registering::Registering;
pub use samples::Sample;
pub use search::Search;
pub use traced::{Traced, TracedKernel};
pub(crate) use unevenness::work_on;

use lanecast_model::{Bytes, Error, Interval, Profile, Time, json, simulate_abridged};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use self::{candidate::GOOD, outlook::Outlook, tuner::Tuner};
use crate::{Usage, usage};

/// The answer of [`tune`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Tuning {
    /// The simplest of the candidates within 0.5% of the fastest, or it on fewer streams within 1%.
    pub best: Candidate,
    #[serde(flatten)]
    pub interval: Interval,
    /// The time with one chunk, from the memory that the program has.
    #[serde(rename = "serial_us", with = "json::Micros")]
    pub serial: Time,
    /// Whether one plain call, or a plain loop over chunks, is within 5% of the best.
    pub plain_is_as_good: bool,
    /// What the best costs once, to make and to free. Its time includes a share of this only if the
    /// pipeline has `runs`.
    #[serde(rename = "setup_us", with = "json::Micros")]
    pub setup: Time,
    /// The runs that share it.
    pub runs: Option<u64>,
    /// The rate and the latency, if the job has a source or a sink.
    pub flow: Option<Flow>,
    /// What registering ordinary memory would gain, if that was not among the choices.
    pub registering: Option<Registering>,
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
    /// The lines of C++ that run the best with `lanecast.hpp`, in the predicted time.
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
    candidates
        .sort_by_key(|candidate| (candidate.plan.chunks, candidate.plan.complexity(pipeline)));

    let outlooks: Vec<(Candidate, Outlook)> = candidates
        .par_chunk_by_mut(|a, b| a.plan.chunks == b.plan.chunks)
        .map(|same_chunks| tuner.set_intervals(same_chunks, &winner))
        .collect();
    let curve: Vec<Candidate> = outlooks.iter().map(|&(point, _)| point).collect();
    let at_best =
        curve.iter().position(|point| point.plan == winner).expect("the best is on the curve");
    let best = curve[at_best];
    let schedule = tuner.schedule(&winner);
    let timeline = simulate_abridged(&schedule, profile)?;
    let serial =
        tuner.candidate(&Plan::serial(pipeline, pipeline.own_memory(plans[0].memory), profile))?;
    let flow = pipeline.is_streamed().then(|| Flow::of(&best, &tuner)).transpose()?;
    let whole = (serial.device_bytes <= pipeline.device_cap(profile)).then_some(&serial);
    let plain = candidates.iter().chain(whole).filter(|candidate| candidate.plan.is_plain());
    let plain_time = flow.map(|flow| flow.plain_loop).or(plain.map(|plain| plain.total).min());
    Ok(Tuning {
        best,
        plain_is_as_good: plain_time.is_some_and(|time| time <= best.total.scaled(GOOD)),
        setup: pipeline.setup_of(&winner, profile),
        runs: pipeline.runs,
        flow,
        registering: Registering::beside(&best, search, &tuner),
        interval: best.interval,
        serial: serial.total,
        lower_bound: plans
            .iter()
            .map(|plan| tuner.bounds().of_hardware(plan))
            .min()
            .unwrap_or_default(),
        good_chunks: [
            last_good(&best, curve[..at_best].iter().rev()),
            last_good(&best, &curve[at_best..]),
        ],
        usage: usage(&schedule, &timeline),
        pruned: plans.len() - candidates.len(),
        assumptions: outlook::assumptions(pipeline, &best, &tuner.compute, profile),
        next_sample: outlook::next_sample(pipeline, &best, &outlooks),
        call: winner.to_cpp(pipeline),
        curve,
        candidates,
    })
}

/// The chunks of the last of `points` before one that is over 5% slower than the best, or that is
/// only as quick with another kind of memory.
fn last_good<'a>(best: &Candidate, points: impl IntoIterator<Item = &'a Candidate>) -> u64 {
    let good = points.into_iter().take_while(|point| {
        point.total <= best.total.scaled(GOOD) && point.plan.memory == best.plan.memory
    });
    good.last().map_or(best.plan.chunks, |point| point.plan.chunks)
}
