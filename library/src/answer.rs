//! What every command returns.

use lanecast_model::{Interval, Profile, Source};
use lanecast_report::Report;
use lanecast_traces::Replay;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Error,
    page::{Page, Undrawn},
};

/// A command's result, with all that a reader needs to judge it.
#[derive(Debug)]
pub struct Answer<T> {
    /// The result itself.
    pub result: T,
    /// The 90% interval, where the result is one predicted time.
    pub interval: Option<Interval>,
    /// The profile that a prediction rests on.
    pub basis: Option<Basis>,
    /// How well the trace replays, where the result rests on one.
    pub replay: Option<Replay>,
    /// Reasons to doubt the result.
    pub warnings: Vec<String>,
    /// The check that was asked for, if it did not pass.
    pub failed_check: Option<Error>,
    /// The result in words, tables and pictures.
    pub report: Report,
    pub(crate) undrawn: Vec<Undrawn>,
}

/// Which profile was used, and where its values come from.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Basis {
    /// The profile's name.
    pub name: String,
    /// Whether it was measured, and how.
    pub source: Source,
}

impl Basis {
    pub(crate) fn of(profile: &Profile) -> Self {
        Self { name: profile.name.clone(), source: profile.source.clone() }
    }
}

#[derive(Serialize)]
struct Prediction<'a, T> {
    #[serde(flatten)]
    result: &'a T,
    #[serde(flatten)]
    interval: Option<Interval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<&'a Basis>,
}

impl<T> Answer<T> {
    pub(crate) fn new(result: T, report: Report, warnings: Vec<String>) -> Self {
        Self {
            result,
            interval: None,
            basis: None,
            replay: None,
            warnings,
            failed_check: None,
            report,
            undrawn: Vec::new(),
        }
    }

    /// Keeps only what its page needs.
    pub fn into_page(self) -> Page {
        Page { report: self.report, undrawn: self.undrawn }
    }

    pub(crate) fn resting_on(self, profile: &Profile) -> Self {
        Self { basis: Some(Basis::of(profile)), ..self }
    }

    pub(crate) fn within(self, interval: Interval) -> Self {
        Self { interval: Some(interval), ..self }
    }
}

impl<T: Serialize> Answer<T> {
    /// The object that `--json` prints.
    pub fn to_json(&self) -> Value {
        let profile = self.basis.as_ref();
        let mut object =
            json!(Prediction { result: &self.result, interval: self.interval, profile });
        if let Some(replay) = self.replay {
            object["replay"] = json!(replay);
        }
        object["warnings"] = json!(self.warnings);
        if let Some(error) = &self.failed_check {
            object["error"] = json!(error);
        }
        object
    }
}
