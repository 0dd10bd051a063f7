//! Lays out a chart of bars. It is a table, so it stays legible at any width.

use crate::{
    chart::{BarPoint, Bars},
    text::micros,
};

/// A point that is this many times as slow as the fastest is cut off, so that it cannot flatten the rest.
const WIDEST_RANGE: f64 = 20.0;
/// So is an interval that reaches this far beyond the slowest point.
const FARTHEST_REACH: f64 = 1.3;

/// Lengths are in percent of the track.
pub(super) struct PlacedBar {
    pub(super) time: String,
    pub(super) length: f64,
    pub(super) is_cut: bool,
    pub(super) interval: [f64; 2],
    pub(super) is_open: bool,
    pub(super) measured: Option<f64>,
    pub(super) says: String,
}

impl Bars {
    pub(super) fn has_measured(&self) -> bool {
        self.points().any(|point| point.measured.is_some())
    }

    pub(super) fn placing(&self) -> impl Fn(&BarPoint) -> Result<PlacedBar, &'static str> + use<> {
        let times = || self.points().filter_map(|point| point.time.ok());
        let fastest = times().map(|(time, _)| time).fold(f64::INFINITY, f64::min);
        let ends = times()
            .map(|(_, [_, high])| high)
            .chain(self.points().filter_map(|point| point.measured));
        let slowest = times().map(|(time, _)| time).fold(0.0, f64::max);
        let limit = f64::min(fastest * WIDEST_RANGE, slowest * FARTHEST_REACH);
        let full = ends.fold(0.0, f64::max).min(limit).max(f64::MIN_POSITIVE);
        move |point| {
            let (time, [low, high]) = point.time?;
            let place = |time: f64| (time / full * 100.0).min(100.0);
            let measured = point.measured.map(|time| format!(" Measured: {}.", micros(time)));
            Ok(PlacedBar {
                time: micros(time),
                length: place(time),
                is_cut: time > full,
                interval: [place(low), place(high)],
                is_open: high > full,
                measured: point.measured.map(place),
                says: format!(
                    "{}, from {} to {}.{} {}",
                    micros(time),
                    micros(low),
                    micros(high),
                    measured.unwrap_or_default(),
                    point.detail
                ),
            })
        }
    }
}
