//! Fits a fabric's figures to the times of collectives, by robust least squares on their logarithms.

use lanecast_model::{Collectives, Fabric, Time};
use nalgebra::DVector;

use super::CollectiveTime;
use crate::{
    least_squares::minimise,
    statistics::{cauchy_residual, deviation_holding_90, four_figures},
};

/// The error beyond which a time loses its pull.
const LOSS_SCALE: f64 = 0.1;
/// Starting values pull like one time that is this far off for each factor of e. So a figure that the
/// times say nothing about stays as it is.
const PRIOR_WEIGHT: f64 = 0.1;
/// The range that a profile allows a share, less a margin.
const SHARES: [f64; 2] = [0.002, 50.0];
const FIGURES: usize = 8;
const MOST_FALLOFF: f64 = 3.0;

/// The figures of `start`, moved to meet `times`. One that is 0 stays so, as the server lacks its mechanism.
pub(super) fn fit(start: Fabric, times: &[CollectiveTime]) -> Collectives {
    let fabric_at =
        |logs: &DVector<f64>, round| Fabric { figures: moved(start.figures, logs, round), ..start };
    let solve = |from: DVector<f64>, loss: fn(f64) -> f64| {
        let residuals_at = |logs: &DVector<f64>| {
            let fabric = fabric_at(logs, |exact| exact);
            let misses = times.iter().map(|time| loss(time.error(&fabric)));
            Vec::from_iter(misses.chain(logs.iter().map(|log| log * PRIOR_WEIGHT))).into()
        };
        minimise(from, residuals_at).0
    };
    // Far from the times, the robust loss is too flat to show the way.
    let near = solve(DVector::zeros(FIGURES), |error| error);
    let fitted = fabric_at(&solve(near, |error| cauchy_residual(error, LOSS_SCALE)), four_figures);
    let error = deviation_holding_90(times.iter().map(|time| time.error(&fitted)));
    Collectives { error: four_figures(error.min(2.0)), ..fitted.figures }
}

/// Each figure times the exponential of one of `logs`.
fn moved(start: Collectives, logs: &DVector<f64>, round: fn(f64) -> f64) -> Collectives {
    let number = |value: f64, index: usize| round(value * logs[index].exp());
    let time = |time: Time, index| Time::from_micros(number(time.micros(), index));
    let share = |share: f64, index| {
        if share == 0.0 { 0.0 } else { number(share, index).clamp(SHARES[0], SHARES[1]) }
    };
    Collectives {
        latency: time(start.latency, 0),
        hop: time(start.hop, 1),
        ramp: time(start.ramp, 2),
        efficiency: share(start.efficiency, 3),
        send_efficiency: share(start.send_efficiency, 4),
        own_part: share(start.own_part, 5),
        switch_efficiency: share(start.switch_efficiency, 6),
        falloff: number(start.falloff, 7).min(MOST_FALLOFF),
        ..start
    }
}
