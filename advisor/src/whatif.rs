//! Predicts one job on many machines.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    str::FromStr,
    sync::atomic::{AtomicU64, Ordering},
};

use lanecast_model::{
    Bytes, Error, Op, Profile, Schedule, Time,
    internal::{json, misfit_kernels, refit},
    simulate,
};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Pipeline, Plan, Search, tune};

/// The most points in one sweep.
pub const MOST_POINTS: usize = 100_000;

const KERNEL_SPEED: &str = "kernel.speed";
const PROFILE: &str = "profile";

/// The job that a what-if study is about.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Subject<'a> {
    /// A fixed program. If it was recorded, its kernels are fitted to each machine in turn.
    Schedule(&'a Schedule),
    /// A pipeline, which is tuned again on every machine.
    Pipeline(&'a Pipeline, &'a Search),
}

impl Subject<'_> {
    /// The time, and for a pipeline the best plan, when kernels run `speed` times as fast.
    pub(crate) fn predict(
        self,
        profile: &Profile,
        speed: f64,
    ) -> Result<(Time, Option<Plan>), Error> {
        match self {
            Self::Schedule(schedule) => {
                let mut moved = Cow::Borrowed(schedule);
                if misfit_kernels(schedule, &profile.gpu) > 0 {
                    refit(moved.to_mut(), &profile.gpu);
                }
                if speed != 1.0 {
                    scale_kernels(moved.to_mut(), speed);
                }
                Ok((simulate(&moved, profile)?.total, None))
            }
            Self::Pipeline(pipeline, search) => {
                let faster = pipeline.with_kernels_scaled(1.0 / speed);
                tune::best(&faster, search, profile).map(|(plan, total)| (total, Some(plan)))
            }
        }
    }
}

fn scale_kernels(schedule: &mut Schedule, speed: f64) {
    schedule.edit(|_, op| {
        if let Op::Kernel(kernel) = op {
            kernel.work = kernel.work.scaled(1.0 / speed);
            kernel.device_bytes = Bytes::new((kernel.device_bytes.get() as f64 / speed) as u64);
        }
    });
}

/// One thing to vary: a profile parameter, `kernel.speed` or `profile`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Axis {
    /// What varies.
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
        Ok(Self { key: key.trim().to_lowercase(), values, profiles: BTreeMap::new() })
    }
}

/// The prediction for one combination of values.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// The value of each axis.
    pub values: BTreeMap<String, String>,
    /// The predicted time.
    #[serde(rename = "total_us", serialize_with = "json::micros")]
    pub total: Time,
    /// For a pipeline, the best plan here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<Plan>,
}

/// The answer of [`sweep`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    /// What was varied.
    pub axes: Vec<Axis>,
    /// Every combination, with the last axis changing fastest.
    pub points: Vec<Point>,
}

/// Predicts `subject` for every combination of the values of `axes`, starting from `profile`.
///
/// `progress` is told the points done and the points in all.
pub fn sweep(
    subject: Subject,
    profile: &Profile,
    axes: &[Axis],
    progress: impl Fn(u64, u64) + Sync,
) -> Result<Sweep, Error> {
    let count = axes.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul);
    if count > MOST_POINTS {
        return Err(Error::new(format!("the sweep is over the limit of {MOST_POINTS} points")));
    }
    for (index, axis) in axes.iter().enumerate() {
        if axes[..index].iter().any(|earlier| earlier.key == axis.key) {
            return Err(Error::new(format!("`{}` is varied twice", axis.key)));
        }
        // A mistaken value is found now, and not after the points before it.
        for value in &axis.values {
            let first_of_others = axes
                .iter()
                .map(|other| (other, if other.key == axis.key { value } else { &other.values[0] }));
            machine(profile, first_of_others)?;
        }
    }
    let done = AtomicU64::new(0);
    let point = |index: usize| {
        let mut rest = index;
        let pick = |axis| (axis, take_digit(&mut rest, axis));
        let values: Vec<(&Axis, &String)> = axes.iter().rev().map(pick).collect();
        let (profile, speed) = machine(profile, values.iter().copied())?;
        let (total, best) = subject.predict(&profile, speed)?;
        progress(done.fetch_add(1, Ordering::Relaxed) + 1, count as u64);
        Ok(Point {
            values: values
                .into_iter()
                .map(|(axis, value)| (axis.key.clone(), value.clone()))
                .collect(),
            total,
            best,
        })
    };
    // A caller may cancel by unwinding from `progress`. The fuse then stops the other points.
    let points =
        (0..count).into_par_iter().map(point).panic_fuse().collect::<Result<_, Error>>()?;
    Ok(Sweep { axes: axes.to_vec(), points })
}

fn take_digit<'a>(number: &mut usize, axis: &'a Axis) -> &'a String {
    let value = &axis.values[*number % axis.values.len()];
    *number /= axis.values.len();
    value
}

/// The profile and the kernel speed at one point.
fn machine<'a>(
    base: &Profile,
    values: impl Iterator<Item = (&'a Axis, &'a String)>,
) -> Result<(Profile, f64), Error> {
    let (mut profile, mut speed, mut changes) = (Cow::Borrowed(base), 1.0, Vec::new());
    for (axis, value) in values {
        match &*axis.key {
            PROFILE => profile = Cow::Owned(axis.profile(value)?),
            KERNEL_SPEED => {
                let factor = value
                    .trim_end_matches(['x', 'X'])
                    .parse()
                    .ok()
                    .filter(|factor| (1e-6..=1e6).contains(factor));
                speed = factor.ok_or_else(|| {
                    Error::new(format!("`{value}` is not a positive factor, such as 2"))
                        .at(KERNEL_SPEED)
                })?;
            }
            key => changes.push((key, &**value)),
        }
    }
    Ok((profile.with_all(changes)?, speed))
}
