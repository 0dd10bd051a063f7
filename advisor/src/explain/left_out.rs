//! Lists the changes that would pay, and are not advised as they are unsafe or do not fit.

use super::{
    FindingKind,
    judge::{Round, least_saving},
    prices::Prices,
};
use crate::Rewrite;
use lanecast_model::{Time, WithinMemory, json};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

/// A change that would save time, and the reason against it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct LeftOut {
    pub kind: FindingKind,
    pub rewrite: Rewrite,
    /// What it would save regardless.
    #[serde(rename = "saving_us", with = "json::Micros")]
    pub saving: Time,
    pub reason: String,
}

pub(super) fn of(prices: &Prices, round: &Round) -> Vec<LeftOut> {
    let Some(before) = prices.after(&round.made).ok().filter(|_| !round.refused.is_empty()) else {
        return Vec::new();
    };
    let (setting, total) = (prices.setting(&round.made), before.outcome.total);
    let refused = round.refused.par_iter().within_memory_for(Some(prices.schedule()));
    refused
        .filter_map(|(finding, refusal)| {
            let (kind, rewrite) = (finding.kind, finding.rewrite?);
            let saving = total - setting.time_regardless(rewrite)?;
            (saving >= least_saving(prices, kind, total)).then(|| LeftOut {
                kind,
                rewrite,
                saving,
                reason: refusal.to_string(),
            })
        })
        .collect()
}
