//! Estimates how much slower a program's kernels may get when it runs for longer than it was traced.
//!
//! Busy tensor cores draw more power than a GPU may. It lowers its clock in answer, but only after a
//! while, and a profiler's own start has given it a rest.

use lanecast_model::{Op, Schedule, Time};

/// A trace this long shows the lowered clock itself.
const SETTLED: Time = Time::from_nanos(1_000_000_000);
/// The standard deviation of the logarithm of the slowdown, if tensor cores work all the time.
const AT_FULL_LOAD: f64 = 0.1;
/// A slowdown is likely enough for a warning above this load.
const NOTABLE_LOAD: f64 = 0.5;

/// The share of a short program's time in which tensor cores work.
#[derive(Clone, Copy)]
pub(super) struct TensorLoad(f64);

impl TensorLoad {
    pub(super) fn of(schedule: &Schedule, total: Time, gpus: u32) -> Self {
        if total >= SETTLED || total == Time::ZERO {
            return Self(0.0);
        }
        let kernels = schedule.written_ops().filter_map(Op::kernel);
        let products = kernels
            .filter(|kernel| kernel.class.as_ref().is_some_and(|class| class.uses_tensor_cores()));
        let busy: Time = products.map(|kernel| kernel.work.time()).sum();
        Self((busy.ratio(total) / f64::from(gpus)).min(1.0))
    }

    /// Of the kernels' time, and only towards slower.
    pub(super) fn deviation(self) -> f64 {
        AT_FULL_LOAD * self.0
    }

    pub(super) fn warning(self) -> Option<String> {
        (self.0 > NOTABLE_LOAD).then(|| {
            format!(
                "Tensor cores work for {:.0}% of this short trace. Under such a load a GPU soon reaches its power limit and slows down, so the program may take longer in a loop, as the interval shows. To settle it, time the traced part in that loop and give --wall-time.",
                self.0 * 100.0
            )
        })
    }
}
