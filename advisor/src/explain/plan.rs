//! Puts the fixes in the order in which to make them.

use lanecast_model::{Interval, Time, json};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    finding::Finding,
    judge::{Candidate, candidates_after, least_saving, worthwhile},
    prices::{Prices, Rewrites},
};
use crate::Rewrite;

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

/// Takes the best of the `candidates`, looks at the changed program afresh, and so on.
pub(super) fn make(
    prices: &Prices,
    mut candidates: Vec<Candidate>,
    total: Time,
    interval: Interval,
) -> FixPlan {
    let (mut plan, mut made) = (FixPlan { steps: Vec::new(), total, interval }, Rewrites::new());
    loop {
        let next = match best(&candidates, plan.total) {
            Some(best) => vec![best],
            None => {
                best_pair(prices, &candidates, &made, plan.total).map(Vec::from).unwrap_or_default()
            }
        };
        if next.is_empty() {
            break;
        }
        for Candidate { finding, rewrite, total, .. } in next {
            made.insert(rewrite);
            plan.steps.push(FixStep { finding, total });
            plan.total = total;
        }
        candidates = candidates_after(prices, &made);
    }
    if !made.is_empty() {
        let last = prices.setting(&made);
        plan.interval = Interval::around(plan.total, &last.schedule, &last.profile);
    }
    plan
}

fn best(candidates: &[Candidate], total: Time) -> Option<Candidate> {
    let shortens =
        |Candidate { finding, .. }: &Candidate| finding.saving >= least_saving(finding.kind, total);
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
        let second =
            best(&candidates_after(prices, &(made | &[first.rewrite].into())), first.total)?;
        let apart = first.finding.saving + saving_alone(second.rewrite);
        let is_more = total - second.total >= apart + least_saving(second.finding.kind, total);
        is_more.then(|| [first.clone(), second])
    };
    // No step may make the program slower.
    let firsts = candidates.iter().filter(|first| first.can_be_followed() && first.total <= total);
    firsts.filter_map(pair).min_by_key(|[_, second]| second.total)
}
