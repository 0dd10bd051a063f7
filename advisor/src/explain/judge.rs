//! Prices what the detectors suspect, and keeps what is worth changing.

use std::{cmp::Reverse, collections::BTreeSet};

use lanecast_model::{Outcome, Time, WithinMemory, simulate_abridged};
use rayon::prelude::*;

use super::{
    detectors::Evidence,
    finding::{Finding, FindingKind},
    prices::{Prices, Rewrites},
};
use crate::{
    Rewrite,
    fix::{Refusal, Setting},
};

/// A smaller saving is within the model's error, or not worth a change.
const LEAST_SHARE: f64 = 0.04;
/// A graph saves a little in any program with short kernels, and that is not being bound by launches.
const LEAST_SHARE_OF_LAUNCHES: f64 = 0.1;
pub(super) const LEAST_SAVING: Time = Time::from_nanos(10_000);
/// A general finding gives way to a specific one that saves at least this share as much.
const EXPLAINED: f64 = 0.7;

/// A change that can be made safely on top of others.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) finding: Finding,
    pub(super) rewrite: Rewrite,
    /// The time of the whole program after it.
    pub(super) total: Time,
    pub(super) pays: bool,
}

impl Candidate {
    /// Other links are not the programmer's to choose.
    pub(super) fn can_be_followed(&self) -> bool {
        !matches!(self.rewrite, Rewrite::OwnLinks | Rewrite::IndependentDirections)
    }
}

/// What could be changed once the rewrites `made` are, and what could not.
pub(super) struct Round {
    pub(super) made: Rewrites,
    /// The largest saving first.
    pub(super) candidates: Vec<Candidate>,
    pub(super) refused: Vec<(Finding, Refusal)>,
}

pub(super) fn round_after(prices: &Prices, made: &Rewrites) -> Round {
    price_all(prices, suspects_after(prices, made), made)
}

fn suspects_after(prices: &Prices, made: &Rewrites) -> Vec<Finding> {
    let Setting { version: schedule, profile, .. } = prices.setting(made);
    let Ok(timeline) = simulate_abridged(&schedule, &profile) else { return Vec::new() };
    let evidence = Evidence::new(&schedule, prices.written, &profile, &timeline);
    let mut suspects = evidence.suspects();
    // Before any fix, a picture shows the program as it is written.
    if made.is_empty() {
        for Finding { sites, .. } in &mut suspects {
            let written: BTreeSet<_> =
                sites.iter().filter_map(|&site| schedule.written_site(site)).collect();
            *sites = written.into_iter().collect();
        }
    }
    suspects
}

pub(super) fn price_all(prices: &Prices, suspects: Vec<Finding>, made: &Rewrites) -> Round {
    let with_price = |suspect: Finding| {
        let rewrite = suspect.rewrite.filter(|rewrite| !made.contains(rewrite))?;
        Some((suspect, rewrite, prices.after(&(made | &[rewrite].into()))))
    };
    let suspects = suspects.into_par_iter().within_memory_for(Some(prices.schedule()));
    let mut round = Round { made: made.clone(), candidates: Vec::new(), refused: Vec::new() };
    for (suspect, rewrite, price) in suspects.filter_map(with_price).collect::<Vec<_>>() {
        match (prices.after(made), price) {
            (Ok(before), Ok(after)) if after.made.contains(&rewrite) => {
                round.candidates.push(candidate(
                    prices,
                    suspect,
                    rewrite,
                    &before.outcome,
                    &after.outcome,
                ));
            }
            (_, Ok(_) | Err(Refusal::Invalid(_))) => {}
            (_, Err(refusal)) => round.refused.push((suspect, refusal)),
        }
    }
    round.candidates.sort_by_key(|candidate| (Reverse(candidate.finding.saving), candidate.total));
    round
}

fn candidate(
    prices: &Prices,
    mut finding: Finding,
    rewrite: Rewrite,
    before: &Outcome,
    after: &Outcome,
) -> Candidate {
    finding.saving = before.total - after.total;
    // A late small copy hurts whoever waits for it, even if the large one ends last anyway.
    let gain = if finding.kind == FindingKind::CopyBehindCopy {
        finding.saving.max(sooner_sync(before, after))
    } else {
        finding.saving
    };
    let pays = gain >= least_saving(prices, finding.kind, before.total);
    Candidate { finding, rewrite, total: after.total, pays }
}

/// It is a share of the steady time, so that a long set-up hides nothing in a short trace.
pub(super) fn least_saving(prices: &Prices, kind: FindingKind, total: Time) -> Time {
    let share =
        if kind == FindingKind::LaunchBound { LEAST_SHARE_OF_LAUNCHES } else { LEAST_SHARE };
    LEAST_SAVING.max((total - prices.one_off).scaled(share))
}

/// The best of each kind that pays, unless another one names its cause more exactly.
pub(super) fn worthwhile(candidates: &[Candidate]) -> Vec<&Candidate> {
    let mut kinds = BTreeSet::new();
    let best: Vec<&Candidate> = candidates
        .iter()
        .filter(|candidate| candidate.pays && kinds.insert(candidate.finding.kind))
        .collect();
    let is_explained = |general: &Candidate| {
        best.iter().any(|specific| explains(&specific.finding, &general.finding))
    };
    best.iter().copied().filter(|candidate| !is_explained(candidate)).collect()
}

/// Whether `general` is only another way around the cause that `specific` names.
fn explains(specific: &Finding, general: &Finding) -> bool {
    use FindingKind::{CopyBehindCopy, IssueOrder, LaunchBound, SharedQueue, SmallCopies};
    let overlaps = matches!(general.kind, IssueOrder | LaunchBound)
        && matches!(specific.kind, SharedQueue | CopyBehindCopy | SmallCopies);
    overlaps && specific.saving >= general.saving.scaled(EXPLAINED)
}

fn sooner_sync(before: &Outcome, after: &Outcome) -> Time {
    before
        .syncs
        .iter()
        .zip(&after.syncs)
        .map(|(&before, &after)| before - after)
        .max()
        .unwrap_or_default()
}
