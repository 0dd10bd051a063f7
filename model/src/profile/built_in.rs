//! Reads the profiles that come with lanecast.

use std::sync::OnceLock;

use super::Profile;
use crate::{Error, keyword::choose};

macro_rules! profiles {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("../../profiles/", $name, ".toml")))),+]
    };
}

const BUILT_IN: &[(&str, &str)] = profiles![
    "9800gx2",
    "9800gx2-driver2.3",
    "gtx280",
    "c1060",
    "c2050",
    "gtx480",
    "gtx480-x58-dual",
    "k20c",
    "t4",
    "v100",
    "a100",
    "a100-80gb",
    "a100-x8",
    "rtx3090",
    "a10",
    "rtx4090",
    "l4",
    "l40s",
    "h100",
    "h100-x8",
    "h200",
    "gh200",
    "b200",
    "rtx5090",
];

impl Profile {
    pub fn built_in(name: &str) -> Result<Self, Error> {
        // Each is parsed once, as others extend it and an import asks for it several times.
        static PARSED: [OnceLock<Result<Profile, Error>>; BUILT_IN.len()] =
            [const { OnceLock::new() }; BUILT_IN.len()];
        let all =
            BUILT_IN.iter().zip(&PARSED).map(|(&(name, text), parsed)| (name, (text, parsed)));
        let (text, parsed) = choose(name, "profile", all)?;
        parsed.get_or_init(|| Self::parse(text)).clone()
    }

    /// The names of the built-in profiles, oldest hardware first.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }
}
