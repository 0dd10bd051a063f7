//! Scores a built-in profile on the published times that it was not fitted to.

use lanecast_model::{Costs, Gpu, Kernel, Op, Profile, Ruling, Schedule, Time, Z_90};

use super::{KernelTime, Published};
use crate::statistics::{deviation_holding_90, median};

/// The errors of some predictions.
#[derive(Default, Clone)]
pub struct Score {
    /// Each as a logarithm, with the deviation that its prediction came with.
    errors: Vec<(f64, f64)>,
}

impl Score {
    fn of<'a>(times: impl Iterator<Item = &'a KernelTime>, costs: &Costs) -> Self {
        let error = |time: &KernelTime| {
            ((costs.time_alone(&time.shape) / time.micros).ln(), costs.deviation(&time.shape))
        };
        Self { errors: times.map(error).collect() }
    }

    pub fn pooled<'a>(scores: impl IntoIterator<Item = &'a Self>) -> Self {
        Self { errors: scores.into_iter().flat_map(|score| score.errors.clone()).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    pub fn median_percent(&self) -> f64 {
        100.0 * median(self.errors.iter().map(|(error, _)| error.exp_m1().abs()))
    }

    /// Of the measured times, those that lie within their intervals.
    pub fn held_percent(&self) -> f64 {
        let held = self.errors.iter().filter(|(error, deviation)| error.abs() <= Z_90 * deviation);
        100.0 * held.count() as f64 / self.errors.len() as f64
    }

    /// The standard deviation whose interval would hold nine in ten.
    pub fn deviation(&self) -> f64 {
        deviation_holding_90(self.errors.iter().map(|&(error, _)| error))
    }
}

/// The scores of one GPU.
pub struct Row {
    pub products: Score,
    pub attention: Score,
    pub loops: Score,
    /// The products, with the GPU's own figures left out and the rule's in their place.
    pub ruled_products: Score,
    /// The same for attention.
    pub ruled_attention: Score,
}

impl Published {
    pub fn score(&self) -> Row {
        let gpu = &self.profile.gpu;
        let all = Profile::built_in_names().filter_map(|name| Profile::built_in(name).ok());
        let is_other = |other: &Gpu| other.count == 1 && other.model != gpu.model;
        let others: Vec<Gpu> = all.map(|profile| profile.gpu).filter(is_other).collect();
        let unmeasured = gpu.clone().without_figures();

        let both_kinds = |costs: Option<Costs>| {
            let costs = costs.expect("built-in GPUs have rates");
            [false, true].map(|attention| {
                let times = self.held_out.iter().filter(|time| time.is_attention() == attention);
                Score::of(times, &costs)
            })
        };
        let [products, attention] = both_kinds(Costs::on(gpu));
        let [ruled_products, ruled_attention] =
            both_kinds(Costs::by(Ruling::new(&unmeasured, &others)));
        Row { products, attention, loops: self.score_loops(), ruled_products, ruled_attention }
    }

    fn score_loops(&self) -> Score {
        let loops = self.loops.iter().map(|&(operands, _)| Kernel::looping(0, operands).into());
        let schedule = Schedule::new(loops);
        let costed = schedule.costed_on(&self.profile.gpu).expect("any GPU can run a loop");
        let times = costed.written_ops().filter_map(Op::kernel).map(|kernel| kernel.work.time());
        let error = |(time, (_, measured)): (Time, &(_, f64))| {
            ((time.micros() / measured).ln(), Costs::LOOP_DEVIATION)
        };
        Score { errors: times.zip(&self.loops).map(error).collect() }
    }
}
