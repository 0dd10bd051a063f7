//! Every command returns an answer: its result, and all that a reader needs to judge it.

use lanecast_model::{Profile, Source};
use lanecast_traces::Replay;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Error, Page};

#[derive(Debug)]
pub struct Answer<T> {
    pub result: T,
    /// The profile that a prediction rests on.
    pub basis: Option<Basis>,
    /// How well the trace replays, where the result rests on one.
    pub replay: Option<Replay>,
    /// All that is said under the answer, of which a brief text shows the first three at most.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The check that was asked for, if it did not pass.
    pub failed_check: Option<Error>,
    pub page: Page,
}

/// Which profile was used, and where its values come from.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Basis {
    pub name: String,
    pub source: Source,
}

impl Basis {
    pub(crate) fn of(profile: &Profile) -> Self {
        Self { name: profile.name.clone(), source: profile.source.clone() }
    }
}

impl<T: Serialize> Answer<T> {
    /// The object that `--json` prints.
    pub fn to_json(&self) -> Value {
        let mut object = json!(self.result);
        let parts = [
            ("profile", json!(self.basis)),
            ("replay", json!(self.replay)),
            ("notes", json!(self.notes)),
            ("warnings", json!(self.warnings)),
            ("error", json!(self.failed_check)),
        ];
        for (key, part) in parts.into_iter().filter(|(_, part)| !part.is_null()) {
            object[key] = part;
        }
        object
    }
}
