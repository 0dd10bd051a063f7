//! A study either ranks single upgrades or sweeps the values that were given.

use lanecast_advisor::{Sweep, Upgrades};
use lanecast_model::Profile;
use lanecast_report::{Report, sweep_csv, upgrades_csv};
use schemars::JsonSchema;
use serde::Serialize;

/// The result of [`whatif()`](crate::whatif()).
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "a command makes only one")]
pub enum Study {
    /// Each resource improved on its own.
    Upgrades(Upgrades),
    /// Every combination of the varied values.
    Sweep(Sweep),
}

impl Study {
    /// The figures, for a spreadsheet.
    pub fn to_csv(&self) -> String {
        match self {
            Self::Upgrades(upgrades) => upgrades_csv(upgrades),
            Self::Sweep(sweep) => sweep_csv(sweep),
        }
    }

    pub(super) fn report(&self, profile: &Profile) -> Report {
        match self {
            Self::Upgrades(upgrades) => Report::of_upgrades(upgrades, profile),
            Self::Sweep(sweep) => Report::of_sweep(sweep, profile),
        }
    }
}
