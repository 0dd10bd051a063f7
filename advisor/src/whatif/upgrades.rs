//! Ranks what one change to the machine would buy.

use std::collections::BTreeMap;

use lanecast_model::{
    Error, ErrorSource, Fabric, Interval, MOST_QUEUES, Op, Profile, Time, WithinMemory, json,
    slowed,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Baseline,
    forecast::{Detail, Forecaster},
};
use crate::{
    Variant,
    variant::{HOST_SPEED, KERNEL_SPEED},
};

/// Each resource is doubled this many times at most.
const STEPS: u32 = 4;
/// More of a resource has stopped helping once all the rest of it would save less than this.
const WORTHWHILE: f64 = 0.02;

/// No slot has more lanes.
const MOST_LANES: u32 = 16;
const LATEST_GENERATION: u32 = 6;
/// GPUs for data centres report up to about this many.
const MOST_ENGINES: u32 = 8;

/// The answer of [`Baseline::upgrades`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Upgrades {
    /// The time on the machine as it is.
    #[serde(rename = "base_us", with = "json::Micros")]
    pub base: Time,
    #[serde(flatten)]
    pub interval: Interval,
    /// Whether the job fits the GPU's memory, if that can be told. No upgrade changes that.
    pub fits: Option<bool>,
    /// How much of the critical path is the host's, on the machine that the study starts from.
    pub host_percent: Option<f64>,
    /// The upgrades, the best first.
    #[serde(rename = "points")]
    pub ranked: Vec<Upgrade>,
}

/// More of one resource.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Upgrade {
    /// What is improved, such as `a faster link`.
    pub upgrade: &'static str,
    #[serde(flatten)]
    pub first: UpgradeStep,
    /// What the first step saves.
    #[serde(rename = "saving_us", with = "json::Micros")]
    pub saving: Time,
    /// As for the machine as it is.
    pub fits: Option<bool>,
    /// In words, where more of it stops helping.
    pub limit: String,
    /// Every step that was tried.
    pub steps: Vec<UpgradeStep>,
}

/// One amount of a resource.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Variant")]
pub struct UpgradeStep {
    /// What was changed, and to what. In JSON it is an object with one field.
    #[serde(rename = "values", serialize_with = "as_object")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub change: (&'static str, String),
    #[serde(rename = "total_us", with = "json::Micros")]
    pub total: Time,
    /// Where its measured time is expected: as far either side as for the first step.
    #[serde(flatten)]
    pub interval: Interval,
}

fn as_object<S: serde::Serializer>(
    (key, value): &(&str, String),
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_map([(key, value)])
}

/// A machine with more of one resource.
struct Improved {
    change: (&'static str, String),
    machine: Variant,
}

/// Gives the machine after `step` steps, if such a one can exist.
type Ladder = fn(&Profile, u32) -> Option<Improved>;

const LADDERS: [(&str, Ladder); 6] = [
    ("a faster link", faster_link),
    ("another copy engine", more_engines),
    ("a faster host", faster_host),
    ("cheaper launches", cheaper_launches),
    ("more queues", more_queues),
    ("faster kernels", faster_kernels),
];
const BETWEEN_GPUS: (&str, Ladder) = ("a faster link between GPUs", faster_peer_link);

impl Baseline<'_> {
    /// Predicts the job with each resource improved on its own, and ranks the first steps.
    pub fn upgrades(&self) -> Result<Upgrades, Error> {
        let forecaster = Forecaster::of(self)?;
        let start = self.start();
        let base = forecaster.on(&start, Detail::WithInterval)?;
        let upgrade = |(upgrade, ladder): (&'static str, Ladder)| {
            let steps = climb(ladder, &start, &forecaster)?;
            Ok(steps.first().cloned().map(|first| Upgrade {
                upgrade,
                saving: base.total - first.total,
                fits: base.fits,
                limit: limit(base.total, &steps),
                first,
                steps,
            }))
        };
        let has_collectives = self
            .subject
            .schedule()
            .is_some_and(|schedule| schedule.written_ops().any(Op::is_collective));
        let ladders =
            Vec::from_iter(LADDERS.into_iter().chain(has_collectives.then_some(BETWEEN_GPUS)));
        let climbed: Vec<Option<Upgrade>> = ladders
            .into_par_iter()
            .within_memory_for(self.subject.schedule())
            .map(upgrade)
            .collect::<Result<_, Error>>()?;
        let mut ranked: Vec<Upgrade> = climbed.into_iter().flatten().collect();
        ranked.sort_by_key(|upgrade| std::cmp::Reverse(upgrade.saving));
        Ok(Upgrades {
            base: base.total,
            interval: base.interval,
            fits: base.fits,
            host_percent: forecaster.host_percent(&start),
            ranked,
        })
    }
}

fn climb(
    ladder: Ladder,
    start: &Variant,
    forecaster: &Forecaster,
) -> Result<Vec<UpgradeStep>, Error> {
    let mut steps: Vec<UpgradeStep> = Vec::new();
    for Improved { change, machine } in (1..=STEPS).map_while(|step| ladder(&start.profile, step)) {
        let machine = Variant {
            kernel_speed: machine.kernel_speed * start.kernel_speed,
            host_speed: machine.host_speed * start.host_speed,
            ..start.on(machine.profile)
        };
        let (total, interval) = match steps.first() {
            None => {
                let forecast = forecaster.on(&machine, Detail::WithInterval)?;
                (forecast.total, forecast.interval)
            }
            Some(first) => {
                let total = forecaster.on(&machine, Detail::TimeOnly)?.total;
                (total, first.interval.scaled(total.ratio(first.total)))
            }
        };
        steps.push(UpgradeStep { change, total, interval });
    }
    Ok(steps)
}

fn limit(base: Time, steps: &[UpgradeStep]) -> String {
    let least = steps.iter().map(|step| step.total).fold(base, Time::min);
    let is_enough = |total: Time| (total - least).ratio(base) < WORTHWHILE;
    if is_enough(base) {
        return "more does not help".into();
    }
    let index = steps.iter().take_while(|step| !is_enough(step.total)).count();
    let Some(UpgradeStep { change: (key, value), total, .. }) = steps.get(index) else {
        return "more does not help".into();
    };
    let verdict = match index + 1 {
        taken if taken < steps.len() => "stops helping after",
        taken if taken < STEPS as usize => "there is none beyond",
        _ => "still helps at",
    };
    format!("{verdict} {key}={value} ({total})")
}

fn with(profile: &Profile, key: &'static str, value: impl ToString) -> Option<Improved> {
    let value = value.to_string();
    Some(Improved { machine: Variant::of(profile.with(key, &value).ok()?), change: (key, value) })
}

/// Later generations, then more lanes, and last the generation that is so far only specified.
/// Another kind of link doubles once.
fn faster_link(profile: &Profile, step: u32) -> Option<Improved> {
    let link = &profile.link;
    let beyond = (link.generation + step).saturating_sub(LATEST_GENERATION);
    let lanes = link.lanes << beyond;
    let name = match (link.bandwidth, beyond) {
        (Some(rate), _) if step == 1 => return with(profile, "link.bandwidth", rate.scaled(2.0)),
        (None, 0) => return with(profile, "link.generation", link.generation + step),
        (None, _) if lanes <= MOST_LANES => format!("PCIe {LATEST_GENERATION}.0 x{lanes}"),
        // Nobody can buy it yet, so it is never the step that is advised.
        (None, _) if lanes == 2 * MOST_LANES && step > 1 => {
            format!("PCIe {}.0 x{MOST_LANES}", LATEST_GENERATION + 1)
        }
        _ => return None,
    };
    let latest = with(profile, "link.generation", LATEST_GENERATION)?.machine.profile;
    Some(Improved { change: ("link", name), ..with(&latest, "link.lanes", lanes)? })
}

/// NVLink has about doubled with each generation. Over PCIe, the faster link is this too.
fn faster_peer_link(profile: &Profile, step: u32) -> Option<Improved> {
    let Fabric { rate, figures } = Fabric::of(profile);
    with(profile, "link.peer", rate.scaled(f64::from(1 << step)))
        .filter(|_| figures.direct && step <= 2)
}

fn more_engines(profile: &Profile, step: u32) -> Option<Improved> {
    let engines = profile.copy.engines + step;
    if engines > MOST_ENGINES {
        return None;
    }
    with(profile, "copy.engines", engines)
}

fn more_queues(profile: &Profile, step: u32) -> Option<Improved> {
    let before = profile.queues.count << (step - 1);
    if before >= MOST_QUEUES {
        return None;
    }
    with(profile, "queues.count", MOST_QUEUES.min(2 * before))
}

/// Hosts differ by about a factor of two, so there is one step.
fn faster_host(profile: &Profile, step: u32) -> Option<Improved> {
    (step == 1).then(|| Improved {
        change: (HOST_SPEED, "2".into()),
        machine: Variant { host_speed: 2.0, ..Variant::of(profile.clone()) },
    })
}

fn cheaper_launches(profile: &Profile, step: u32) -> Option<Improved> {
    let factor = 1.0 / f64::from(1 << step);
    let mut cheaper = slowed(profile, ErrorSource::Host, factor);
    cheaper.kernel.latency = profile.kernel.latency.scaled(factor);
    Some(Improved {
        change: ("launch cost", format!("1/{}", 1 << step)),
        machine: Variant::of(cheaper),
    })
}

fn faster_kernels(profile: &Profile, step: u32) -> Option<Improved> {
    let speed = 1 << step;
    Some(Improved {
        change: (KERNEL_SPEED, speed.to_string()),
        machine: Variant { kernel_speed: f64::from(speed), ..Variant::of(profile.clone()) },
    })
}
