//! Predicts every combination of some values.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicU64, Ordering},
};

use lanecast_model::{Error, Interval, Time, WithinMemory, json};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Baseline, Subject,
    axis::Axis,
    forecast::{Detail, Forecast, Forecaster},
};
use crate::{MemoryNeed, Placement, Plan, Variant, tune::Effort};

const MOST_POINTS: usize = 100_000;
/// So many points take about a second with the full search.
const MOST_TUNED_IN_FULL: usize = 100;

/// The prediction for one combination of values.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Point {
    /// The value of each axis.
    pub values: BTreeMap<String, String>,
    /// The predicted time. Where the job does not fit, it is that of a GPU with memory enough.
    #[serde(rename = "total_us", with = "json::OptionalMicros")]
    pub total: Option<Time>,
    #[serde(flatten)]
    pub interval: Option<Interval>,
    /// Why the machine cannot run the job at all. Such a point has no time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cannot_run: Option<String>,
    /// Whether the job fits the GPU's memory, if that can be told.
    pub fits: Option<bool>,
    /// One more than the points whose whole interval is below this one's. None if it does not fit.
    pub rank: Option<usize>,
    /// Whether it is the machine that the job runs on today.
    pub current: bool,
    /// For a pipeline, the best plan here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<Plan>,
    /// The same for a layer file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// The price that was given for the machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price_per_hour: Option<f64>,
    /// What one run of the job costs at that price, if it fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

/// The answer of [`Baseline::sweep`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Sweep {
    pub axes: Vec<Axis>,
    /// Every combination, with the last axis changing fastest.
    pub points: Vec<Point>,
    /// The current machine, if it is known and none of the points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Point>,
    /// How much of the critical path is the host's, on the machine that the study starts from.
    pub host_percent: Option<f64>,
    /// The device memory that a schedule needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryNeed>,
    /// The values of the point that costs least, if any has a cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cheapest: Option<BTreeMap<String, String>>,
}

impl Baseline<'_> {
    /// Predicts the job for every combination of the values of `axes`.
    ///
    /// `progress` is told the points done and the points in all, and stops it with an error.
    pub fn sweep(
        &self,
        axes: &[Axis],
        progress: impl Fn(u64, u64) -> Result<(), Error> + Sync,
    ) -> Result<Sweep, Error> {
        let start = self.start();
        let count = count_points(&start, axes)?;
        let (forecaster, current) = (Forecaster::of(self)?, self.current_among(&start, axes));
        let point = |index: usize, effort: Effort| {
            let mut rest = index;
            let pick = |axis| (axis, take_digit(&mut rest, axis));
            let values: Vec<(&Axis, &String)> = axes.iter().rev().map(pick).collect();
            let machine = machine_at(&start, values.iter().copied())?;
            let values = values.into_iter().map(|(axis, value)| (axis.key.clone(), value.clone()));
            let is_current = current.as_ref().is_some_and(|current| machine.is(current));
            let forecast = forecaster.with_effort(&machine, Detail::WithInterval, effort);
            Point::new(values.collect(), forecast, is_current)
        };

        let scouts = count > MOST_TUNED_IN_FULL && matches!(self.subject, Subject::Pipeline(..));
        let done = AtomicU64::new(0);
        let counted_point = |index: usize| {
            let point = point(index, if scouts { Effort::Quick } else { Effort::Full })?;
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, count as u64)?;
            Ok(point)
        };
        let indices = (0..count).into_par_iter().within_memory_for(self.subject.schedule());
        let mut points: Vec<Point> = indices.map(counted_point).collect::<Result<_, Error>>()?;
        if scouts {
            settle_verdict(&mut points, |index| point(index, Effort::Full))?;
        }
        rank(&mut points);

        let lacks_base = self.is_current && points.iter().all(|point| !point.current);
        // The job may need what only the varied machines have, such as more GPUs.
        let base =
            lacks_base.then(|| forecaster.on(&start, Detail::WithInterval)).filter(Result::is_ok);
        let base = base.map(|forecast| Point::new(BTreeMap::new(), forecast, true)).transpose()?;
        Ok(Sweep {
            axes: axes.to_vec(),
            points,
            base,
            host_percent: forecaster.host_percent(&start),
            memory: forecaster.need,
            cheapest: None,
        })
    }

    /// The one that the study starts from, or else the first with the GPU of the recording.
    fn current_among(&self, start: &Variant, axes: &[Axis]) -> Option<Variant> {
        if self.is_current {
            return Some(start.clone());
        }
        let (axis, recorded) =
            (axes.iter().find(|axis| axis.is_of_profiles())?, self.subject.recorded_machine()?);
        let mut profiles = axis.values.iter().filter_map(|value| axis.profile(value).ok());
        profiles
            .find(|profile| profile.gpu.model == recorded.gpu.model)
            .map(|profile| start.on(profile))
    }
}

impl Point {
    fn new(
        values: BTreeMap<String, String>,
        forecast: Result<Forecast, Error>,
        current: bool,
    ) -> Result<Self, Error> {
        let idle = Self {
            values,
            total: None,
            interval: None,
            cannot_run: None,
            fits: Some(false),
            rank: None,
            current,
            best: None,
            placement: None,
            price_per_hour: None,
            cost: None,
        };
        match forecast {
            Ok(Forecast { total, interval, fits, best, placement }) => Ok(Self {
                total: Some(total),
                interval: Some(interval),
                fits,
                best,
                placement,
                ..idle
            }),
            Err(lack) if lack.is_of_machine() => {
                Ok(Self { cannot_run: Some(lack.to_string()), ..idle })
            }
            Err(mistake) => Err(mistake),
        }
    }

    /// The best plan here in words, for a job that has one.
    pub fn plan(&self) -> Option<String> {
        let of_layers = self.placement.as_ref().map(Placement::to_string);
        self.best.map(|plan| plan.to_string()).or(of_layers)
    }

    /// Its time and its interval, unless it cannot run the job.
    pub fn time(&self) -> Option<(Time, Interval)> {
        self.total.zip(self.interval)
    }
}

/// Has the points that the answer names tuned `in_full`: the current one and the fastest.
fn settle_verdict(
    points: &mut [Point],
    in_full: impl Fn(usize) -> Result<Point, Error>,
) -> Result<(), Error> {
    let mut settled = BTreeSet::new();
    loop {
        let possible = points.iter().enumerate().filter(|(_, point)| point.fits != Some(false));
        let fastest = possible.filter_map(|(index, point)| Some((point.total?, index))).min();
        let current = points.iter().position(|point| point.current);
        let mut named = current.into_iter().chain(fastest.map(|(_, index)| index));
        let Some(index) = named.find(|&index| settled.insert(index)) else { return Ok(()) };
        points[index] = in_full(index)?;
    }
}

/// A mistaken value is found here, and not after the points before it.
fn count_points(start: &Variant, axes: &[Axis]) -> Result<usize, Error> {
    let count = axes.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul);
    if count > MOST_POINTS {
        return Err(Error::new(format!("the sweep is over the limit of {MOST_POINTS} points")));
    }
    for (index, axis) in axes.iter().enumerate() {
        if axes[..index].iter().any(|earlier| earlier.key == axis.key) {
            return Err(Error::new(format!("`{}` is varied twice", axis.key)));
        }
        for value in &axis.values {
            let first_of_others = axes
                .iter()
                .map(|other| (other, if other.key == axis.key { value } else { &other.values[0] }));
            machine_at(start, first_of_others)?;
        }
    }
    Ok(count)
}

fn machine_at<'a>(
    start: &Variant,
    values: impl Iterator<Item = (&'a Axis, &'a String)>,
) -> Result<Variant, Error> {
    let (profiles, changes): (Vec<_>, Vec<_>) = values.partition(|(axis, _)| axis.is_of_profiles());
    let other = profiles
        .first()
        .map(|(axis, value)| axis.profile(value))
        .transpose()?
        .map(|profile| start.on(profile));
    other
        .as_ref()
        .unwrap_or(start)
        .with(changes.into_iter().map(|(axis, value)| (&*axis.key, &**value)))
}

fn take_digit<'a>(number: &mut usize, axis: &'a Axis) -> &'a String {
    let value = &axis.values[*number % axis.values.len()];
    *number /= axis.values.len();
    value
}

fn rank(points: &mut [Point]) {
    let mut possible: Vec<&mut Point> =
        points.iter_mut().filter(|point| point.fits != Some(false)).collect();
    let mut highs: Vec<Time> =
        possible.iter().filter_map(|point| Some(point.interval?.high)).collect();
    highs.sort_unstable();
    for point in &mut possible {
        point.rank = point.interval.map(|own| 1 + highs.partition_point(|&high| high < own.low));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_point_and_whichever_ends_up_fastest_are_tuned_in_full() {
        let point = |index: usize, micros: f64| {
            let total = Time::from_micros(micros);
            let forecast = Forecast {
                total,
                interval: Interval::exactly(total),
                fits: None,
                best: None,
                placement: None,
            };
            Point::new(BTreeMap::new(), Ok(forecast), index == 0)
        };
        let (scouted, in_full) = ([900.0, 500.0, 501.0, 700.0], [890.0, 502.0, 499.0, 690.0]);
        let mut points = [0, 1, 2, 3].map(|index| point(index, scouted[index]).unwrap());
        settle_verdict(&mut points, |index| point(index, in_full[index])).unwrap();
        assert_eq!(points.map(|point| point.total.unwrap().micros()), [890.0, 502.0, 499.0, 700.0]);
    }
}
