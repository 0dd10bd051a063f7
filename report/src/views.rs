//! Words what each result says, whatever it is rendered as.

mod calibrate;
mod case;
mod compare;
mod explain;
mod offload;
mod profiles;
mod simulate;
mod timeline;
mod tune;
mod validate;
mod whatif;

pub use case::CaseView;
use lanecast_model::{Interval, Profile};

use crate::{
    Report,
    text::{guesses, least_certain, provenance, range},
};

impl Report {
    /// Says how sure a prediction on `profile` is.
    fn rest_on(&mut self, profile: &Profile, interval: Interval) {
        self.be_as_sure_as(format!("90% interval: {}. {}", range(interval), provenance(profile)));
        self.notes.details.extend(least_certain(interval).into_iter().chain(guesses(profile)));
    }

    fn be_as_sure_as(&mut self, confidence: String) {
        self.notes.confidence = Some(confidence);
    }
}
