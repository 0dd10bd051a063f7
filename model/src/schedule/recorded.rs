use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{Bandwidth, Error, Gpu, Profile, profile::likeness::of_model};

/// What a collective reaches each way between GPUs that always come with NVLink, by a word of their
/// names. The H100's and the H800's are published, the A100's is that of `a100-x8`, and the others are
/// those in proportion to their peaks.
const USUAL_NVLINK: [(&str, f64); 7] = [
    ("B200", 752e9),
    ("H800", 176e9),
    ("H200", 376e9),
    ("H100", 376e9),
    ("A100-SXM", 275e9),
    ("A100-PG", 275e9),
    ("V100-SXM", 138e9),
];

/// What kernels' times depend on in the machine that they were measured on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordedMachine {
    /// The rate of the link that collectives use.
    pub peer: Bandwidth,
    /// Whether the GPU's rates are only those of a similar one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guessed: bool,
    /// Its GPU.
    pub gpu: Gpu,
}

impl RecordedMachine {
    /// The machine of `profile`.
    pub fn of(profile: &Profile) -> Self {
        Self {
            peer: collectives_rate(profile),
            guessed: profile.source.guesses("gpu.memory_bandwidth"),
            gpu: profile.gpu.clone(),
        }
    }

    /// The machine of a GPU's name: that of `profile` if it has that GPU, or else a built-in one.
    pub fn named(model: &str, profile: &Profile) -> Option<Self> {
        if profile.gpu.model == model {
            return Some(Self::of(profile));
        }
        of_model(model).or_else(|| Profile::built_in(model).ok()).as_ref().map(Self::of)
    }

    /// Finds values that no machine has.
    pub fn check(&self) -> Result<(), Error> {
        let mut profile = Profile::built_in("h100")?;
        profile.gpu = self.gpu.clone();
        profile.link.peer = Some(self.peer);
        profile.check().map_err(|error| error.within("recorded_machine"))
    }
}

/// A profile of one GPU says nothing of the others that a collective reaches, so its model must.
fn collectives_rate(Profile { gpu, link, .. }: &Profile) -> Bandwidth {
    let is_card = ["PCIe", "NVL"].iter().any(|word| gpu.model.contains(word));
    match USUAL_NVLINK.iter().find(|(word, _)| gpu.model.contains(word)) {
        Some(&(_, usual)) if link.peer.is_none() && link.peer_access && !is_card => {
            Bandwidth::from_bytes_per_second(usual)
        }
        Some(_) | None => link.to_peer(),
    }
}
