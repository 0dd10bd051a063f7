//! Reads the state of a machine from its measurement set.

use lanecast_hardware::Device;
use lanecast_model::Link;

use crate::{
    Case, MeasurementSet,
    statistics::{median, quantile},
};

/// Shorter cases mostly measure the timer.
const SHORTEST_US: f64 = 20.0;
/// A run is an outlier if it is this much slower than the median of its round.
const OUTLIER: f64 = 1.5;
const MOST_OUTLIERS: f64 = 0.02;
const MOST_DRIFT: f64 = 0.03;
const MOST_WANDER: f64 = 0.08;
const LEAST_LINK_SHARE: f64 = 0.75;

impl MeasurementSet {
    /// Signs that the machine was not quiet: outliers, drift and wandering times.
    pub fn warnings(&self) -> Vec<String> {
        let long: Vec<&Case> =
            self.cases.iter().filter(|case| case.measured_us() > SHORTEST_US).collect();
        let rounds: Vec<Vec<f64>> = long
            .iter()
            .map(|case| case.round_medians())
            .filter(|rounds| rounds.len() > 1)
            .collect();
        [outliers(&long), drift(&rounds), wander(&rounds)].into_iter().flatten().collect()
    }
}

fn outliers(cases: &[&Case]) -> Option<String> {
    let rounds = || cases.iter().flat_map(|case| &case.total_us);
    let slow_in = |round: &Vec<f64>| {
        let limit = median(round.iter().copied()) * OUTLIER;
        round.iter().filter(|&&run| run > limit).count()
    };
    let share =
        rounds().map(slow_in).sum::<usize>() as f64 / rounds().map(Vec::len).sum::<usize>() as f64;
    (share > MOST_OUTLIERS).then(|| {
        format!(
            "Outliers: {:.0}% of the runs took over {OUTLIER} times as long as their neighbours. \
             The host thread was probably interrupted, or another process used the GPU. \
             Stop other programs, and check `nvidia-smi` for other users of the GPU.",
            share * 100.0
        )
    })
}

/// Whether whole rounds were faster or slower than others.
fn drift(rounds: &[Vec<f64>]) -> Option<String> {
    let relative_time_of = |round: usize| {
        median(
            rounds.iter().filter_map(|case| Some(case.get(round)? / median(case.iter().copied()))),
        )
    };
    let times: Vec<f64> = (0..rounds.iter().map(Vec::len).max()?).map(relative_time_of).collect();
    let spread = quantile(times.clone(), 1.0) / quantile(times, 0.0) - 1.0;
    (spread > MOST_DRIFT).then(|| {
        format!(
            "Drift: the slowest round took {:.0}% longer than the fastest. \
             Clocks, temperature or the load on the host probably changed during the measurement. \
             Let the machine warm up and settle, fix the CPU's frequency, and measure more rounds.",
            spread * 100.0
        )
    })
}

/// Whether single cases change from round to round, each in its own way.
fn wander(rounds: &[Vec<f64>]) -> Option<String> {
    let change =
        |case: &Vec<f64>| median(case.windows(2).map(|pair| (pair[1] / pair[0]).ln().abs()));
    let wander = quantile(rounds.iter().map(change), 0.75);
    (wander > MOST_WANDER).then(|| {
        format!("Busy machine: a quarter of the cases change by over {:.0}% from one round to the next. \
             Other work probably shares the host's memory, cores or PCIe links. \
             Measure when the machine is idle. If it is always like this, rely on the intervals, which are wider for it.", wander * 100.0)
    })
}

pub(crate) fn slow_link(device: &Device, link: &Link) -> Option<String> {
    let (generation, lanes) = (device.pcie_generation?, device.pcie_lanes?);
    let slower = link.h2d().min(link.d2h());
    let share = link.h2d_efficiency.min(link.d2h_efficiency);
    (share < LEAST_LINK_SHARE).then(|| {
        format!("Slow link: copies reach {slower}, {:.0}% of the {} that PCIe {generation}.0 x{lanes} can carry. \
             The link may be shared or trained down, or the memory may be on the other socket. \
             Check `nvidia-smi topo -m` and `lspci -vv`, and bind to the GPU's node with `numactl`.",
                share * 100.0,
                link.rated()
            )
    })
}
