//! Reads the profiles that come with lanecast.

use std::sync::{LazyLock, OnceLock};

use toml::Table;

use super::Profile;
use crate::{Error, Gpu, keyword::choose};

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
    "v100-pcie",
    "a100",
    "a100-pcie",
    "a100-80gb",
    "a100-80gb-pcie",
    "a100-x8",
    "rtx3090",
    "a10",
    "a10g",
    "rtx4090",
    "l4",
    "l40s",
    "h100",
    "h100-pcie",
    "h100-x8",
    "h20",
    "h200",
    "gh200",
    "b200",
    "rtx5090",
    "rtx-pro-6000",
];

/// The figures that were fitted to published times, by the model of the GPU.
static FITTED: LazyLock<Table> =
    LazyLock::new(|| include_str!("fitted.toml").parse().expect("it is valid TOML"));
/// The same for how such GPUs are joined in their usual server.
static SERVERS: LazyLock<Table> =
    LazyLock::new(|| include_str!("servers.toml").parse().expect("it is valid TOML"));
const CREDIT: &str = " The costs of kernels are fitted to times that ai-dynamo/aiconfigurator or sitar-lab/NeuSight published.";

impl Profile {
    pub fn built_in(name: &str) -> Result<Self, Error> {
        // Each is parsed once, as others extend it and an import asks for it several times.
        static PARSED: [OnceLock<Result<Profile, Error>>; BUILT_IN.len()] =
            [const { OnceLock::new() }; BUILT_IN.len()];
        let all =
            BUILT_IN.iter().zip(&PARSED).map(|(&(name, text), parsed)| (name, (text, parsed)));
        let (text, parsed) = choose(name, "profile", all)?;
        parsed.get_or_init(|| Self::parse_built_in(text)).clone()
    }

    /// What was measured on one GPU is not handed down to another that extends it.
    fn parse_built_in(text: &str) -> Result<Self, Error> {
        let unmeasured = |name: &str| {
            let base = Self::built_in(name)?;
            let gpu = Gpu { nvlink: None, collectives: None, ..base.gpu.clone().without_figures() };
            Ok(Self { gpu, ..base })
        };
        let mut profile = Self::extending(text.parse().expect("it is valid TOML"), unmeasured)?;
        if let Some(server) = SERVERS.get(&profile.gpu.model) {
            profile = profile.with_gpu_fields(server)?;
        }
        let Some(figures) = FITTED.get(&profile.gpu.model) else { return Ok(profile) };
        profile.source.note += CREDIT;
        profile.with_gpu_fields(figures)
    }

    /// The names of the built-in profiles, oldest hardware first.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }
}
