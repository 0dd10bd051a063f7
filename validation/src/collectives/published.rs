//! Reads the times of collectives that others have published, and scores a fit on sizes of group that it has
//! not seen.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use lanecast_catalogue::complete;
use lanecast_model::{Bytes, CollectiveKind, Collectives, Error, Exchange, Fabric, Profile};
use serde::Deserialize;

use super::{CollectiveTime, fit::fit, median_percent};
use crate::published::rows;

/// The GPUs whose NVLink switches add up, and the share that a fit starts from for that.
const ADDING_SWITCHES: [&str; 2] = ["h100", "b200"];
const SWITCH_EFFICIENCY: f64 = 0.8;
const LARGE: Bytes = Bytes::mib(4);

/// The published times of one server.
pub struct Server {
    /// The built-in profile of its GPU.
    pub profile: Profile,
    pub times: Vec<CollectiveTime>,
}

/// Median errors in percent.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    /// From 4 MiB on.
    pub large: f64,
    pub all: f64,
}

#[derive(Deserialize)]
struct Row {
    gpu: String,
    kind: CollectiveKind,
    gpus: u32,
    bytes: u64,
    time_us: f64,
}

impl Server {
    /// Reads a folder like `validation/data/other-gpus`.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>, Error> {
        let mut times: BTreeMap<String, Vec<CollectiveTime>> = BTreeMap::new();
        for Row { gpu, kind, gpus, bytes, time_us } in rows(&folder.join("collectives.csv.gz"))? {
            let exchange = Exchange { kind, bytes: Bytes::new(bytes), gpus };
            times.entry(gpu).or_default().push(CollectiveTime { exchange, micros: time_us });
        }
        let server = |(name, times): (String, _)| {
            let mut profile = Profile::built_in(&name)?;
            complete(&mut profile.gpu);
            Ok(Self { profile, times })
        };
        times.into_iter().map(server).collect()
    }

    /// The figures that all of its times give.
    pub fn fit(&self) -> Collectives {
        self.fit_to(&self.times).figures
    }

    /// Each time with its error, under the fit to all of them.
    pub fn fitted(&self) -> Vec<(Exchange, f64)> {
        let fabric = self.fit_to(&self.times);
        self.times.iter().map(|time| (time.exchange, time.error(&fabric))).collect()
    }

    /// The same, with each size of group predicted by a fit to the others.
    pub fn held_out(&self) -> Vec<(Exchange, f64)> {
        let sizes = BTreeSet::from_iter(self.times.iter().map(|time| time.exchange.gpus));
        let errors_at = |gpus: u32| {
            let (held_out, others): (Vec<_>, Vec<_>) =
                self.times.iter().partition(|time| time.exchange.gpus == gpus);
            let fabric = self.fit_to(&others);
            held_out
                .into_iter()
                .map(move |time: CollectiveTime| (time.exchange, time.error(&fabric)))
        };
        sizes.into_iter().flat_map(errors_at).collect()
    }

    /// It starts from the usual figures, so that no fit depends on the one before.
    fn fit_to(&self, times: &[CollectiveTime]) -> Fabric {
        let Fabric { rate, figures } = Fabric::of(&self.profile);
        let mut figures = Collectives::usual(figures.direct);
        if ADDING_SWITCHES.contains(&&*self.profile.name) {
            figures.switch_efficiency = SWITCH_EFFICIENCY;
        }
        Fabric { rate, figures: fit(Fabric { rate, figures }, times) }
    }
}

impl Sizes {
    pub fn of(errors: &[(Exchange, f64)]) -> Self {
        let from = |least: Bytes| {
            median_percent(
                errors
                    .iter()
                    .filter(|(exchange, _)| exchange.bytes >= least)
                    .map(|&(_, error)| error),
            )
        };
        Self { large: from(LARGE), all: from(Bytes::ZERO) }
    }
}
