//! Gives a profile the figures of a user's own server, from the output of NVIDIA's nccl-tests.

mod output;

use lanecast_model::{Bandwidth, Error, Fabric, Profile};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::output::NcclTests;
use super::{fit::fit, median_percent};

/// No collective crosses PCIe this much faster than a copy does.
const BEYOND_PCIE: f64 = 1.5;
/// One that stays under this share of NVLink's rate, however large, has not used it.
const BELOW_NVLINK: f64 = 0.2;
/// A collective that takes this many microseconds is bound by its link.
const BOUND_BY_LINK: f64 = 500.0;
/// Fewer times than this cannot show how far off the fit is.
const ENOUGH_TIMES: usize = 12;
/// A fit that misses by more than this many percent is worth a warning.
const POOR_FIT: f64 = 15.0;

/// How well a profile's collectives meet the times that they were fitted to.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct CollectiveFit {
    /// The rows of nccl-tests that were used.
    pub times: usize,
    /// Of the fit to those same rows, so it is no prediction's.
    pub median_error_percent: f64,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl NcclTests {
    /// Changes how the GPUs of `profile` are joined. What the times do not show stays as it is.
    pub fn fit(&self, profile: &mut Profile) -> Result<CollectiveFit, Error> {
        let mut warnings = Vec::from_iter(self.choose_link(profile));
        let start = Fabric::of(profile);
        let mut figures = fit(start, &self.times);
        if self.times.len() < ENOUGH_TIMES {
            figures.error = figures.error.max(start.figures.error);
        }
        profile.gpu.collectives = Some(figures);
        profile.check()?;

        let fitted = Fabric::of(profile);
        let median_error_percent =
            median_percent(self.times.iter().map(|time| time.error(&fitted)));
        warnings.extend((median_error_percent > POOR_FIT).then(|| {
            format!("The fit misses nccl-tests' times by a median of {median_error_percent:.0}%. Check that they are all of one server, and that it was otherwise idle.")
        }));
        Ok(CollectiveFit { times: self.times.len(), median_error_percent, warnings })
    }

    /// A card may have a bridge, and a module may be kept from its NVLink. The times tell.
    fn choose_link(&self, profile: &mut Profile) -> Option<String> {
        let Fabric { rate, figures } = Fabric::of(profile);
        let reached = Bandwidth::from_bytes_per_second(self.best_bus_rate);
        let is_bound = self.times.iter().any(|time| time.micros > BOUND_BY_LINK);
        if !figures.direct && reached > rate.max(profile.link.h2d()).scaled(BEYOND_PCIE) {
            (profile.link.peer, profile.link.peer_access) = (Some(reached), true);
            return Some(format!(
                "nccl-tests reached {reached}, which is beyond the profile's PCIe, so the GPUs are taken to have a direct link."
            ));
        }
        (figures.direct && is_bound && reached < rate.scaled(BELOW_NVLINK)).then(|| {
            format!("nccl-tests reached only {reached} on a link of {rate}. The fit holds that; check with `nvidia-smi topo -m` that NCCL can use NVLink.")
        })
    }
}
