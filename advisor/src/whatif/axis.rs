//! An axis is what a study varies.

use std::{collections::BTreeMap, str::FromStr};

use lanecast_model::{Error, Profile, in_lower_case};
use schemars::JsonSchema;
use serde::Serialize;

const PROFILE: &str = "profile";

/// One thing to vary: a profile parameter, `kernel.speed`, `host.speed` or `profile`.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Axis {
    pub key: String,
    /// Its values, as typed.
    pub values: Vec<String>,
    /// For the key `profile`: machines that are not built in, by their value.
    #[serde(skip)]
    pub profiles: BTreeMap<String, Profile>,
}

impl Axis {
    pub(super) fn of_profiles(names: impl Iterator<Item = String>) -> Self {
        Self { key: PROFILE.into(), values: names.collect(), profiles: BTreeMap::new() }
    }

    /// Whether its values name whole profiles.
    pub fn is_of_profiles(&self) -> bool {
        self.key == PROFILE
    }

    /// The machine that one of its values names.
    pub fn profile(&self, value: &str) -> Result<Profile, Error> {
        self.profiles.get(value).cloned().map_or_else(|| Profile::built_in(value), Ok)
    }
}

/// Reads `key=a,b,c`.
impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (key, values) = text.split_once('=').unwrap_or((text, ""));
        let values: Vec<String> = values.split(',').map(|value| value.trim().into()).collect();
        if values.iter().any(String::is_empty) {
            return Err(Error::new(format!(
                "`{text}` lacks a value; write it like `link.lanes=8,16`"
            )));
        }
        Ok(Self { key: in_lower_case(key.trim()), values, profiles: BTreeMap::new() })
    }
}
