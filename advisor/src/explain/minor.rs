//! Lists the changes that save something, but too little to be advised.

use std::collections::BTreeSet;

use lanecast_model::{Time, json};
use schemars::JsonSchema;
use serde::Serialize;

use super::judge::{Candidate, LEAST_SAVING};
use crate::Rewrite;

/// Skipping turns can move a total by as much.
const LEAST_SHARE: f64 = 0.001;

/// A change that saves too small a share of the total to be a [`Finding`](super::Finding).
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct MinorSaving {
    pub rewrite: Rewrite,
    /// What it saves alone.
    #[serde(rename = "saving_us", with = "json::Micros")]
    pub saving: Time,
}

/// The best of each kind of which none pays, from `candidates` with the largest saving first.
pub(super) fn savings(candidates: &[Candidate], total: Time) -> Vec<MinorSaving> {
    let least = LEAST_SAVING.max(total.scaled(LEAST_SHARE));
    let paying = candidates.iter().filter(|candidate| candidate.pays);
    let mut covered: BTreeSet<_> = paying.map(|candidate| candidate.finding.kind).collect();
    candidates
        .iter()
        .filter(|candidate| candidate.can_be_followed() && candidate.finding.saving >= least)
        .filter(|candidate| covered.insert(candidate.finding.kind))
        .map(|best| MinorSaving { rewrite: best.rewrite, saving: best.finding.saving })
        .collect()
}
