//! An axis is what a study varies, and one value of each axis stands for a machine.

use std::{borrow::Cow, collections::BTreeMap, str::FromStr};

use lanecast_model::{Error, Profile, in_lower_case};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) const KERNEL_SPEED: &str = "kernel.speed";
pub(crate) const HOST_SPEED: &str = "host.speed";
const PROFILE: &str = "profile";
const MOST_KERNEL_SPEED: f64 = 1e6;
/// A host that is slower by more than this would leave the range of a profile's rates.
const MOST_HOST_SPEED: f64 = 1e3;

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

/// A machine, with the speeds that no profile holds.
#[derive(Clone)]
pub(crate) struct Variant {
    pub(crate) profile: Profile,
    pub(crate) kernel_speed: f64,
    pub(crate) host_speed: f64,
}

impl Variant {
    pub(crate) fn of(profile: Profile) -> Self {
        Self { profile, kernel_speed: 1.0, host_speed: 1.0 }
    }

    pub(super) fn at<'a>(
        base: &Profile,
        values: impl Iterator<Item = (&'a Axis, &'a String)>,
    ) -> Result<Self, Error> {
        let (mut profile, mut changes) = (Cow::Borrowed(base), Vec::new());
        let (mut kernel_speed, mut host_speed) = (1.0, 1.0);
        for (axis, value) in values {
            match &*axis.key {
                PROFILE => profile = Cow::Owned(axis.profile(value)?),
                KERNEL_SPEED => kernel_speed = factor(KERNEL_SPEED, value, MOST_KERNEL_SPEED)?,
                HOST_SPEED => host_speed = factor(HOST_SPEED, value, MOST_HOST_SPEED)?,
                key => changes.push((key, &**value)),
            }
        }
        Ok(Self { profile: profile.with_all(changes)?, kernel_speed, host_speed })
    }

    /// Whether it is `machine`, with every varied value the one that this has anyway.
    pub(super) fn is(&self, machine: &Profile) -> bool {
        let mut own = self.profile.clone();
        own.source = machine.source.clone();
        self.kernel_speed == 1.0 && self.host_speed == 1.0 && own == *machine
    }
}

fn factor(key: &str, value: &str, most: f64) -> Result<f64, Error> {
    let least = 1.0 / most;
    match value.trim_end_matches(['x', 'X']).parse() {
        Ok(factor) if (least..=most).contains(&factor) => Ok(factor),
        Ok(_) | Err(_) => {
            let mistake =
                format!("`{value}` is not a positive factor from {least} to {most}, such as 2");
            Err(Error::new(mistake).at(key))
        }
    }
}
