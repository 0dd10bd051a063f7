//! Works out from how many runs on it pays to register a job's ordinary memory.

use lanecast_model::{Time, json};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    arrays::Place,
    best::{self, Effort},
    candidate::{Candidate, GOOD},
    choices::Buffering,
    search::Search,
    tuner::Tuner,
};

/// The best plan with the job's ordinary memory registered, where that is over 5% faster.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Registering {
    /// The time of each run.
    #[serde(rename = "total_us", with = "json::Micros")]
    pub total: Time,
    /// What it costs once.
    #[serde(rename = "setup_us", with = "json::Micros")]
    pub setup: Time,
    /// The fewest runs for which it beats the best plan without.
    pub pays_from_runs: u64,
}

impl Registering {
    /// Gives nothing if the search was free to register, or was told what memory to use.
    pub(super) fn beside(best: &Candidate, search: &Search, tuner: &Tuner) -> Option<Self> {
        let (pipeline, profile) = (tuner.pipeline, tuner.profile);
        let is_open = pipeline.runs.is_none() && search.memory.is_empty();
        if !is_open || !pipeline.has_arrays_in(&[Place::Ordinary]) {
            return None;
        }
        let search = Search { memory: vec![Buffering::Registered], ..search.clone() };
        let registered = best::best(pipeline, &search, profile, Effort::Full).ok()?;
        let setup = pipeline.setup_of(&registered.plan, profile);
        let extra = setup - pipeline.setup_of(&best.plan, profile);
        (registered.total.scaled(GOOD) < best.total).then(|| Self {
            total: registered.total,
            setup,
            pays_from_runs: extra.ratio(best.total - registered.total) as u64 + 1,
        })
    }
}
