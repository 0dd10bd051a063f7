//! Works out how much slower a program's kernels get when it runs for longer than it was traced.
//!
//! Busy tensor cores draw more power than a GPU may. It lowers its clock in answer, but only after a
//! while, and a profiler's own start has given it a rest.

use lanecast_model::{Costs, ErrorSource, Gpu, Kernel, Load, Schedule, Time, Z_90};

/// On average over a trace of this many microseconds, the clock has fallen half of the way.
const HALF_SETTLED: f64 = 90_000.0;
/// GPUs of one model differ, so the slowdown may be this many times as large.
const MOST_SLOWDOWN: f64 = 1.8;
/// A slowdown by this share is worth a warning.
const NOTABLE: f64 = 0.03;

/// What the power limit does to a short program.
pub(super) struct PowerLimit {
    costs: Costs,
    /// How far the clock has yet to fall, from 0 to 1.
    to_come: f64,
    /// The share by which all kernels together then take longer.
    slowdown: f64,
}

impl PowerLimit {
    /// None if the program, which takes `total`, does not reach it.
    pub(super) fn of(schedule: &Schedule, total: Time, gpu: &Gpu) -> Option<Self> {
        let costs = Costs::on(gpu)?;
        let (mut load, mut burst, mut sustained) = (Load::default(), 0.0, 0.0);
        schedule.each_kernel(|kernel, turns| {
            let cost = costs.of_timed(kernel, kernel.work.time().micros());
            load.add(cost, turns / f64::from(gpu.count));
            burst += turns * cost.burst;
            sustained += turns * cost.sustained;
        });
        let unsettled = 1.0 / (1.0 + (total.micros() / HALF_SETTLED).powi(2));
        let to_come = load.throttled(total.micros()) * unsettled;
        let slowdown = to_come * (sustained / burst - 1.0);
        (slowdown > 1e-3).then_some(Self { costs, to_come, slowdown })
    }

    /// The most that the kernels' time may be multiplied by.
    pub(super) fn largest_factor(&self) -> f64 {
        1.0 + MOST_SLOWDOWN * self.slowdown
    }

    /// The interval reaches back to the traced times, as the GPU may have been at its limit already.
    pub(super) fn apply(&self, schedule: &mut Schedule) {
        schedule.edit(|_, op| {
            if let Some(kernel) = op.kernel_mut() {
                self.slow_down(kernel);
            }
        });
        let factor = 1.0 + self.slowdown;
        let reach = [factor, self.largest_factor() / factor];
        schedule.uncertainty.widen(ErrorSource::Kernels, reach.map(|factor| factor.ln() / Z_90));
    }

    fn slow_down(&self, kernel: &mut Kernel) {
        let cost = self.costs.of_timed(kernel, kernel.work.time().micros());
        if cost.sustained > cost.burst {
            kernel.work = kernel.work.scaled(cost.when(self.to_come) / cost.burst);
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        (self.slowdown > NOTABLE).then(|| {
            format!(
                "This trace is too short to show the GPU's power limit, which the program reaches in a loop. Its kernels are taken to be {:.0}% slower there. To settle it, time the traced part in that loop and give --wall-time.",
                self.slowdown * 100.0
            )
        })
    }
}
