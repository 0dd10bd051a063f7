//! Puts the fixes in the order in which to make them.

use lanecast_model::{Interval, Time, WithinMemory, json};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    finding::Finding,
    judge::{Candidate, Round, least_saving, round_after, worthwhile},
    left_out,
    prices::{Prices, Rewrites},
};
use crate::{LeftOut, Rewrite};

/// Changes to make one after another, and the time that they lead to.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Steps")]
pub struct FixPlan {
    /// The changes, in order. A step that saves little makes way for the next.
    pub steps: Vec<FixStep>,
    #[serde(rename = "total_us", with = "json::Micros")]
    pub total: Time,
    #[serde(flatten)]
    pub interval: Interval,
}

/// One step of a [`FixPlan`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Step")]
pub struct FixStep {
    /// The change, and what it saves on top of the steps before it.
    #[serde(flatten)]
    pub finding: Finding,
    /// The predicted time after it.
    #[serde(rename = "total_us", with = "json::Micros")]
    pub total: Time,
}

/// Takes the best candidate of the `first` round, looks at the changed program afresh, and so on.
///
/// Also gives what is left out: at the end, and at the start if the plan does not cure that. A plan without
/// steps is left without an interval, as that is the program's own.
pub(super) fn make(prices: &Prices, first: &Round, total: Time) -> (FixPlan, Vec<LeftOut>) {
    let mut plan = FixPlan { steps: Vec::new(), total, interval: Interval::exactly(total) };
    let mut later = None;
    while let Some(next) = next_steps(prices, later.as_ref().unwrap_or(first)) {
        let mut made = later.as_ref().unwrap_or(first).made.clone();
        for Candidate { finding, rewrite, total, .. } in next {
            made.insert(rewrite);
            plan.steps.push(FixStep { finding, total });
            plan.total = total;
        }
        later = Some(round_after(prices, &made));
    }

    let mut left_out = left_out::of(prices, first);
    if let Some(last) = later {
        let at_the_end = left_out::of(prices, &last);
        left_out.retain(|early| {
            plan.steps.iter().all(|step| step.finding.kind != early.kind)
                && at_the_end.iter().all(|late| late.rewrite != early.rewrite)
        });
        left_out.extend(at_the_end);
        let (schedule, profile) = prices.last_setting(&last.made).into_parts();
        plan.interval = Interval::around(plan.total, &schedule, &profile);
    }
    (plan, left_out)
}

fn next_steps(prices: &Prices, Round { made, candidates, .. }: &Round) -> Option<Vec<Candidate>> {
    let total = prices.after(made).ok()?.outcome.total;
    best(prices, candidates, total)
        .map(|best| vec![best])
        .or_else(|| best_pair(prices, candidates, made, total).map(Vec::from))
}

fn best(prices: &Prices, candidates: &[Candidate], total: Time) -> Option<Candidate> {
    let shortens = |Candidate { finding, .. }: &Candidate| {
        finding.saving >= least_saving(prices, finding.kind, total)
    };
    worthwhile(candidates)
        .into_iter()
        .find(|&candidate| candidate.can_be_followed() && shortens(candidate))
        .cloned()
}

/// Two changes of which neither pays alone, and which together save clearly more than their sum.
fn best_pair(
    prices: &Prices,
    candidates: &[Candidate],
    made: &Rewrites,
    total: Time,
) -> Option<[Candidate; 2]> {
    let saving_alone = |rewrite: Rewrite| {
        let same = candidates.iter().find(|candidate| candidate.rewrite == rewrite);
        same.map_or(Time::ZERO, |candidate| candidate.finding.saving)
    };
    let pair = |first: &Candidate| {
        let next = round_after(prices, &(made | &[first.rewrite].into()));
        let second = best(prices, &next.candidates, first.total)?;
        let apart = first.finding.saving + saving_alone(second.rewrite);
        let is_more =
            total - second.total >= apart + least_saving(prices, second.finding.kind, total);
        is_more.then(|| [first.clone(), second])
    };
    // No step may make the program slower.
    let firsts = candidates.par_iter().within_memory_for(Some(prices.schedule()));
    let firsts = firsts.filter(|first| first.can_be_followed() && first.total <= total);
    firsts.filter_map(pair).min_by_key(|[_, second]| second.total)
}
