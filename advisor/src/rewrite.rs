//! Changes to a schedule that keep its work and alter how it is issued.

use lanecast_model::{Profile, Schedule, read_as_keyword};
use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

use crate::fix::{self, Fix};

/// A change that a programmer could make.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[derive(Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Rewrite {
    /// All host memory is pinned.
    Pinned,
    /// Runs of launches become graphs, and the host's time to dispatch them goes.
    Graph,
    /// Input copies move to a stream of their own and run ahead. Each kernel still waits for
    /// the copies issued before it.
    Prefetch,
}

read_as_keyword!(Rewrite, "rewrite");

impl Rewrite {
    /// The schedule after this change, whether or not that is safe.
    pub fn apply(self, schedule: &Schedule) -> Schedule {
        match self {
            Self::Pinned => fix::pin(schedule),
            Self::Graph => fix::capture(schedule),
            Self::Prefetch => fix::prefetch(schedule),
        }
    }

    /// Makes the `wanted` changes as [`explain`](crate::explain()) would, and says which were refused.
    ///
    /// Pinning comes first and capture last, since each makes way for the next.
    pub fn apply_all(wanted: &[Self], schedule: &mut Schedule, profile: &Profile) -> Vec<String> {
        let in_order =
            [(Self::Pinned, Fix::Pin), (Self::Prefetch, Fix::Prefetch), (Self::Graph, Fix::Graph)];
        let mut refusals = Vec::new();
        for (rewrite, fix) in in_order.into_iter().filter(|(rewrite, _)| wanted.contains(rewrite)) {
            match fix.apply(schedule, profile) {
                Ok(after) => *schedule = after.schedule.into_owned(),
                Err(refusal) => {
                    refusals.push(format!("The rewrite `{rewrite}` is not made, as {refusal}."))
                }
            }
        }
        refusals
    }
}
