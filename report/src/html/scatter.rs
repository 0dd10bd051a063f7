//! Lays out a scatter in percent of its frame, so that its text keeps its size at any width.

use crate::{
    chart::{Scatter, ScatterCase},
    text::micros,
};

const MOST_NAMED: usize = 5;
const MOST_TICKS: f64 = 5.0;

pub(super) struct PlacedScatter<'s> {
    pub(super) points: Vec<PlacedPoint<'s>>,
    pub(super) times: Vec<(f64, String)>,
    pub(super) errors: Vec<(f64, String)>,
}

pub(super) struct PlacedPoint<'s> {
    pub(super) case: &'s ScatterCase,
    pub(super) left: f64,
    pub(super) top: f64,
    /// The top and the height of the line that shows the spread of its runs.
    pub(super) spread: [f64; 2],
    /// Under which it is named below the scatter, where any name has room.
    pub(super) number: Option<usize>,
}

impl Scatter {
    /// The cases come worst first, and the first few are named.
    pub(super) fn placed<'s>(&'s self) -> PlacedScatter<'s> {
        let decade = |case: &ScatterCase| case.measured.max(1e-3).log10();
        let decades = || self.cases.iter().map(decade);
        let first = decades().fold(f64::INFINITY, f64::min).floor();
        let span = decades().fold(first, f64::max).floor() + 1.0 - first;
        let left = |decade: f64| (decade - first) / span * 100.0;

        let worst = self.cases.iter().map(|case| case.error_percent.abs()).fold(1.0, f64::max);
        let step = round_step(worst / 2.0);
        let top = |error: f64| 50.0 - error / (worst * 1.15) * 50.0;

        let point = |(case, number): (&'s ScatterCase, usize)| {
            let ScatterCase { error_percent, error_spread, .. } = *case;
            let [highest, lowest] = error_spread.map(|error| top(error).clamp(0.0, 100.0));
            PlacedPoint {
                case,
                left: left(decade(case)),
                top: top(error_percent),
                spread: [highest, lowest - highest],
                number: (number <= MOST_NAMED).then_some(number),
            }
        };
        let points = self.cases.iter().zip(1..).map(point).collect();
        let time_tick = |count: usize| {
            let decade = first + count as f64;
            (left(decade), micros(10_f64.powf(decade)))
        };
        let error_tick = |steps: i32| {
            let error = f64::from(steps) * step;
            (top(error), if steps == 0 { "0".into() } else { format!("{error:+}%") })
        };
        let steps = (worst / step) as i32;
        let stride = (span / MOST_TICKS).ceil().max(1.0) as usize;
        PlacedScatter {
            points,
            times: (0..=span as usize).step_by(stride).map(time_tick).collect(),
            errors: (-steps..=steps).map(error_tick).collect(),
        }
    }
}

/// The largest of 1, 2, 5, 10 and so on that is no more than `limit`.
fn round_step(limit: f64) -> f64 {
    let decade = 10_f64.powf(limit.log10().floor());
    [5.0, 2.0]
        .into_iter()
        .map(|factor| factor * decade)
        .find(|&step| step <= limit)
        .unwrap_or(decade)
}
