//! Lays out a scatter in percent of its frame, so that its text keeps its size at any width.

use crate::{
    chart::{Scatter, ScatterCase},
    text::micros,
};

const MOST_NAMED: usize = 5;
/// Names that are closer than this in height would overlap.
const LINE_PERCENT: f64 = 5.0;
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
    /// If its name is shown: by how many lines that lies below it.
    pub(super) name_shift: Option<f64>,
}

impl Scatter {
    /// The cases come worst first, and the first few are named.
    pub(super) fn placed(&self) -> PlacedScatter<'_> {
        let decade = |case: &ScatterCase| case.measured.max(1e-3).log10();
        let decades = || self.cases.iter().map(decade);
        let first = decades().fold(f64::INFINITY, f64::min).floor();
        let span = decades().fold(first, f64::max).floor() + 1.0 - first;
        let left = |decade: f64| (decade - first) / span * 100.0;

        let worst = self.cases.iter().map(|case| case.error_percent.abs()).fold(1.0, f64::max);
        let step = round_step(worst / 2.0);
        let top = |error: f64| 50.0 - error / (worst * 1.15) * 50.0;

        let mut points: Vec<PlacedPoint> = Vec::new();
        for case in &self.cases {
            let top = top(case.error_percent);
            let is_clear = |shift: &f64| {
                let mut names = points
                    .iter()
                    .filter_map(|other| Some(other.top + other.name_shift? * LINE_PERCENT));
                names.all(|other| (other - top - shift * LINE_PERCENT).abs() >= 0.9 * LINE_PERCENT)
            };
            // Towards the middle there are other points.
            let outwards = -case.error_percent.signum();
            let is_among_worst = points.len() < MOST_NAMED;
            let name_shift =
                [0.0, outwards].into_iter().find(|shift| is_among_worst && is_clear(shift));
            points.push(PlacedPoint { case, left: left(decade(case)), top, name_shift });
        }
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
