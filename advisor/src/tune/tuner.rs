//! Simulates the plans that could win, and picks the simplest of the fastest.

use super::{
    bound::Bounds,
    build::Builder,
    candidate::{Candidate, GOOD},
    compute::Compute,
    outlook::Outlook,
    pipeline::Pipeline,
    plan::Plan,
};
use lanecast_model::{Error, Interval, Profile, Schedule, Time, simulate};
use rayon::prelude::*;

/// Choices this close to the fastest are a tie, which the simplest wins.
pub(super) const TIE: f64 = 1.005;

/// Each stream needs buffers of its own, so more streams must gain more than the model's usual error.
pub(super) const TIE_OF_STREAMS: f64 = 1.01;

/// Candidates are pruned against the batches before them, so threads cannot change the result.
pub(super) const BATCH: usize = 32;

pub(super) struct Tuner<'a> {
    pub(super) pipeline: &'a Pipeline,
    pub(super) profile: &'a Profile,
    pub(super) compute: Compute<'a>,
}

impl<'a> Tuner<'a> {
    pub(super) fn new(pipeline: &'a Pipeline, profile: &'a Profile) -> Self {
        Self { pipeline, profile, compute: Compute::new(pipeline, profile) }
    }

    pub(super) fn schedule(&self, plan: &Plan) -> Schedule {
        self.builder(plan).schedule()
    }

    pub(super) fn builder(&self, plan: &Plan) -> Builder<'_> {
        Builder::new(self.pipeline, plan, &self.compute, self.profile)
    }

    pub(super) fn bounds(&self) -> Bounds<'_> {
        Bounds { pipeline: self.pipeline, compute: &self.compute, profile: self.profile }
    }

    /// Its interval has no width yet.
    pub(super) fn candidate(&self, plan: &Plan) -> Result<Candidate, Error> {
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

    pub(super) fn evaluate(&self, plans: &[Plan], prune: bool) -> Result<Vec<Candidate>, Error> {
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
    pub(super) fn set_intervals(
        &self,
        same_chunks: &mut [Candidate],
        winner: &Plan,
    ) -> (Candidate, Outlook) {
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

    /// The host's staging is too uncertain to give up the plain call for a small gain.
    pub(super) fn winner(&self, candidates: &[Candidate]) -> Candidate {
        let fastest = self.fastest_on_average(candidates);
        let is_as_good = |other: &&Candidate| {
            other.plan.is_plain()
                && other.plan.chunks == 1
                && other.total <= fastest.total.scaled(GOOD)
        };
        match candidates.iter().find(is_as_good) {
            Some(plain) if self.pipeline.has_unpinned_arrays() => *plain,
            _ => fastest,
        }
    }

    /// Where the issue time is only estimated, a small gain is not worth being bound by the host if
    /// that turns out slower. So fewer chunks that nearly tie win if they are better on average.
    fn fastest_on_average(&self, candidates: &[Candidate]) -> Candidate {
        let fastest = self.simplest_near_fastest(candidates);
        if self.pipeline.issue_uncertainty <= Pipeline::MEASURED_ISSUE_UNCERTAINTY {
            return fastest;
        }
        let on_average = |candidate: &Candidate| {
            let builder = self.builder(&candidate.plan);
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

    pub(super) fn simplest_near_fastest(&self, candidates: &[Candidate]) -> Candidate {
        let fastest = candidates.iter().map(|candidate| candidate.total).min().unwrap_or_default();
        let within = |margin: f64| {
            let limit = fastest.scaled(margin).max(fastest);
            candidates.iter().filter(move |candidate| candidate.total <= limit)
        };
        let simplest = within(TIE)
            .min_by_key(|candidate| candidate.plan.complexity(self.pipeline))
            .expect("a search has at least one plan");
        let Plan { streams, buffers, .. } = simplest.plan;
        *within(TIE_OF_STREAMS)
            .filter(|candidate| Plan { streams, buffers, ..candidate.plan } == simplest.plan)
            .min_by_key(|candidate| candidate.plan.buffers)
            .unwrap_or(simplest)
    }
}
