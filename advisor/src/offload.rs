//! Plans a model that does not fit the GPU: which layers stay there, and through how many buffers the
//! others stream.
//!
//! [`costing`] takes a file of [`layers`] to one machine, as a [`pass`]. The [`search`] proposes each
//! [`layout`] by an [`estimate`]. The [`planner`] has [`build`] write the best of them as schedules, and
//! simulates those.

mod build;
mod choices;
mod costing;
mod estimate;
mod layers;
mod layout;
mod pass;
mod placement;
mod planner;
mod search;

pub use choices::{Choices, Resident};
use lanecast_model::{Bytes, Error, Schedule, Time, TimedOn, json};
pub use layers::{Layer, Layers};
pub use placement::{Bound, Placement};
pub(crate) use planner::Planner;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use self::{layout::Layout, planner::PASSES_SHOWN};
use crate::Variant;

/// A plan within this factor of the time with all layers resident is good enough.
const ENOUGH: f64 = 1.05;
/// The curve is tried at this many equal steps of memory.
const CURVE_STEPS: u64 = 12;
/// A plan is on the curve if those with less memory take this many times as long.
const NOTABLE: f64 = 1.005;
/// The least memory that is enough is found to within this share.
const PRECISION: f64 = 0.002;

/// The answer of [`offload`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Offloading {
    /// The fastest plan under the cap.
    pub best: Placement,
    /// The plan with the least memory that costs under 5%, whatever the cap, if the choices allow one.
    pub enough: Option<Placement>,
    /// From the least memory up, each plan that is faster than those before it, and the two above.
    pub curve: Vec<Placement>,
    /// The time of a pass with every layer on the GPU.
    #[serde(rename = "all_resident_us", with = "json::Micros")]
    pub all_resident: Time,
    /// What no plan under the cap can beat: that, or the time on the link of what does not fit.
    #[serde(rename = "lower_bound_us", with = "json::Micros")]
    pub lower_bound: Time,
    #[serde(with = "json::ByteCount")]
    pub cap_bytes: Bytes,
    /// The number of layers, with every `count` spelled out.
    pub layers: usize,
    /// The passes in the schedule.
    pub passes: usize,
    /// The best plan, from empty buffers on.
    #[serde(skip)]
    pub schedule: Schedule,
}

/// Plans `layers`, which were timed on `from`, for the machine of `variant`.
pub fn offload(
    layers: &Layers,
    choices: &Choices,
    variant: &Variant,
    from: &TimedOn,
) -> Result<Offloading, Error> {
    layers.check()?;
    let planner = Planner::new(layers, choices, variant, from)?;
    let (pass, cap) = (&planner.pass, planner.cap);
    let best = planner.best()?;
    let all_resident = planner.simulated(&Layout::all_resident(pass))?;

    let (least, most) = (planner.least_bytes(), pass.activations + pass.weights());
    let stride = Bytes::new((most - least).get().div_ceil(CURVE_STEPS));
    let caps = (0..=CURVE_STEPS).into_par_iter().map(|step| least + stride * step);
    let mut curve: Vec<Placement> =
        caps.map(|cap| planner.within(cap)).collect::<Result<_, _>>()?;
    curve.push(best.clone());
    let enough = least_within(all_resident.scaled(ENOUGH), &curve, &planner)?;
    curve.extend(enough.clone());

    let left_out = pass.used_weights() - (cap - pass.activations);
    Ok(Offloading {
        curve: frontier(curve, |plan| *plan == best || Some(plan) == enough.as_ref()),
        lower_bound: all_resident.max(planner.link_time(left_out)).min(best.pass),
        schedule: planner.schedule(&best),
        best,
        enough,
        all_resident,
        cap_bytes: cap,
        layers: pass.layers.len(),
        passes: PASSES_SHOWN,
    })
}

/// The plan with the least memory that takes no more than `limit`, from between those that are `known`.
fn least_within(
    limit: Time,
    known: &[Placement],
    planner: &Planner,
) -> Result<Option<Placement>, Error> {
    let quick = known.iter().filter(|plan| plan.pass <= limit);
    let Some(mut enough) = quick.min_by_key(|plan| plan.device_bytes).cloned() else {
        return Ok(None);
    };
    let smaller =
        known.iter().map(|plan| plan.device_bytes).filter(|&bytes| bytes < enough.device_bytes);
    let Some(mut too_little) = smaller.max() else { return Ok(Some(enough)) };
    while (enough.device_bytes - too_little).get() as f64
        > (enough.device_bytes.get() as f64 * PRECISION).max(1.0)
    {
        let cap = Bytes::new(too_little.get().midpoint(enough.device_bytes.get()));
        match planner.within(cap)? {
            plan if plan.pass <= limit => enough = plan,
            _ => too_little = cap,
        }
    }
    Ok(Some(enough))
}

/// In order of memory, without the plans that gain nothing for theirs, unless they are `named`.
fn frontier(mut plans: Vec<Placement>, is_named: impl Fn(&Placement) -> bool) -> Vec<Placement> {
    plans.sort_by_key(|plan| (plan.device_bytes, !is_named(plan), plan.pass));
    plans.dedup_by_key(|plan| plan.device_bytes);
    let mut fastest = Time::MAX;
    plans.retain(|plan| {
        let gains = plan.pass.scaled(NOTABLE) < fastest;
        let is_kept = gains || is_named(plan);
        if is_kept {
            fastest = fastest.min(plan.pass);
        }
        is_kept
    });
    plans
}
