//! Finds the winner alone, for those who tune many times and need no curve.

use lanecast_model::{Error, Interval, Profile};

use super::{
    candidate::Candidate, choices::Buffering, compute::Compute, outlook::Outlook,
    pipeline::Pipeline, scout::Scout, search::Search, tuner::Tuner,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// Finds the winner that `tune` does.
    Full,
    /// Follows trends, and on rare occasions misses that winner.
    Quick,
}

/// The winner's interval has no width yet.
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
        && plans.iter().all(|plan| plan.memory == Buffering::Pinned)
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
