//! A schedule can carry the machine that its kernels were timed on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bandwidth, Error, Fabric, Gpu, Profile, document::is_default};

/// What kernels' times depend on in the machine that they were measured on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordedMachine {
    /// The rate of the link that collectives use. It is a direct one if `gpu.nvlink` is the same.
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
        let Fabric { rate, figures } = Fabric::of(profile);
        Self {
            peer: rate,
            guessed: profile.source.guesses("gpu.memory_bandwidth"),
            gpu: Gpu { nvlink: figures.direct.then_some(rate), ..profile.gpu.clone() },
        }
    }

    pub fn fabric(&self) -> Fabric {
        Fabric::between(&self.gpu, self.peer, self.gpu.nvlink == Some(self.peer))
    }

    /// Finds values that no machine has.
    pub fn check(&self) -> Result<(), Error> {
        // Any profile will do to hold the values.
        let mut profile = Profile::built_in(Profile::built_in_names().next().unwrap_or_default())?;
        profile.gpu = self.gpu.clone();
        profile.link.peer = Some(self.peer);
        profile.check().map_err(|error| error.within("recorded_machine"))
    }
}
