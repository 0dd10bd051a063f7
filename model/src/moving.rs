//! Takes kernels from the GPU that they were timed on to another.
//!
//! A kernel with a shape follows the ratio of its costs. For any other, its [`character`] tells what it may
//! be bound by, and [`roofline`] what each of those cases would take. The likely case becomes the kernel's
//! time, and the others widen the interval.

mod character;
mod collectives;
mod grid;
mod rates;
mod refit;
mod roofline;
mod timed_on;

pub use grid::{grid_follows_gpu, load};
pub use timed_on::TimedOn;

use self::rates::Rates;
use crate::{
    Costs, ErrorSource, Estimate, Gpu, Kernel, Op, Precision, Profile, RecordedMachine, Schedule,
    Shape, Z_90, cost::Spread,
};

// Standard deviations of the logarithm of all kernels' time, beyond what their cases span.
/// Between GPUs with the same SMs, whose clocks sag differently under load.
const SAME_SMS: f64 = 0.02;
/// Between kinds of SM, which have other caches, and for which libraries choose other kernels. This is
/// a judgement, as no such pair has been measured.
const OTHER_SMS: f64 = 0.2;
/// The share of the errors of a shape's two costs that their ratio keeps, between GPUs with the same SMs.
const SAME_SMS_COSTS: f64 = 0.35;
/// The same between kinds of SM.
const OTHER_SMS_COSTS: f64 = 0.8;
/// If the rates of either GPU are only guessed.
const GUESSED_RATES: f64 = 0.4;

/// The step from one machine to another.
#[derive(Clone)]
pub struct Move {
    from: RecordedMachine,
    to: RecordedMachine,
    /// Before and after.
    rates: [Rates; 2],
    /// The same, if both GPUs have rates of arithmetic.
    costs: Option<[Costs; 2]>,
}

impl Move {
    /// None if kernels and collectives would take the same on both.
    pub fn between(from: &RecordedMachine, to: &Profile) -> Option<Self> {
        let mut from = from.clone();
        from.gpu.share_figures_with(to);
        let to = RecordedMachine::of(to);
        if from.gpu == to.gpu && from.peer == to.peer {
            return None;
        }
        let rates = Rates::of_both(&from.gpu, &to.gpu);
        let costs = Costs::on(&from.gpu).zip(Costs::on(&to.gpu)).map(Into::into);
        let step = Self { from, to, rates, costs };
        (step.changes_gpu() || step.from.fabric() != step.to.fabric()).then_some(step)
    }

    /// Before and after.
    pub fn gpus(&self) -> [&Gpu; 2] {
        [&self.from.gpu, &self.to.gpu]
    }

    /// Where it ends.
    pub fn destination(&self) -> &RecordedMachine {
        &self.to
    }

    fn changes_gpu(&self) -> bool {
        self.rates[0] != self.rates[1] || self.costs.as_ref().is_some_and(|[from, to]| from != to)
    }

    /// The microseconds that `kernel` takes after the move, with the GPU to itself.
    pub fn time_of(&self, kernel: &Kernel) -> Estimate {
        let time = kernel.work.time().micros() * grid::times_given(kernel, &self.from.gpu);
        if !self.changes_gpu() {
            return Estimate::exactly(time);
        }
        let moved = match self.by_cost(kernel) {
            Some((shape, [from, to])) => {
                let deviation =
                    self.cost_error() * from.deviation(shape).hypot(to.deviation(shape));
                let (likely, reach) = (time * to.time(shape) / from.time(shape), Z_90 * deviation);
                Estimate { low: likely * (-reach).exp(), likely, high: likely * reach.exp() }
            }
            None => roofline::time(kernel, time, self.gpus(), &self.rates),
        };
        let least = self.least_time(kernel, time);
        moved.map(|time| time.max(least))
    }

    /// The shape of a kernel that follows its costs, and those.
    fn by_cost<'a>(&'a self, kernel: &'a Kernel) -> Option<(&'a Shape, &'a [Costs; 2])> {
        kernel.shape.as_deref().filter(|shape| shape.check().is_ok()).zip(self.costs.as_ref())
    }

    /// The share of the errors of two costs that is left in their ratio.
    fn cost_error(&self) -> f64 {
        if self.has_like_sms() { SAME_SMS_COSTS } else { OTHER_SMS_COSTS }
    }

    fn has_like_sms(&self) -> bool {
        self.from.gpu.model == self.to.gpu.model || self.rates[0].has_sms_like(&self.rates[1])
    }

    fn is_guessed(&self) -> bool {
        let is_guessed =
            |machine: &RecordedMachine| machine.guessed || machine.gpu.plain_per_sm.is_none();
        self.from.gpu.model != self.to.gpu.model && (is_guessed(&self.from) || is_guessed(&self.to))
    }

    /// What the new GPU's peak rates allow a kernel that `took` this long.
    fn least_time(&self, kernel: &Kernel, took: f64) -> f64 {
        let Some(costs) = &self.costs else { return 0.0 };
        let [before, after] = costs.each_ref().map(|costs| match self.by_cost(kernel) {
            Some((shape, _)) => costs.least(shape.operations(), shape.precision(), shape.bytes()),
            None => {
                let precision = kernel.class.as_ref().and_then(|class| class.precision);
                let (operations, bytes) = (kernel.operations, kernel.operand_bytes.get());
                costs.least(operations as f64, precision.unwrap_or(Precision::Fp16), bytes as f64)
            }
        });
        // Any kernel but a product may do less than it is counted for, as a Winograd convolution does.
        let is_product = matches!(kernel.shape.as_deref(), Some(Shape::Product(_)));
        if before > took && !is_product { after * took / before } else { after }
    }

    /// How far the likely time of some kernels can be trusted, towards quicker and towards slower.
    pub fn deviations(&self, total: Estimate) -> [f64; 2] {
        if total.likely <= 0.0 {
            return [0.0; 2];
        }
        let common = if !self.changes_gpu() {
            0.0
        } else if self.is_guessed() {
            GUESSED_RATES
        } else if !self.has_like_sms() {
            OTHER_SMS
        } else {
            SAME_SMS
        };
        total.deviations().map(|deviation| deviation.hypot(common))
    }

    /// Moves the real kernels and the collectives of `schedule`. Stand-ins take the same anywhere.
    pub fn apply(&self, schedule: &mut Schedule) {
        let step = self.within(schedule);
        let mut totals = Totals::default();
        schedule.thread_ops_mut().for_each(|ops| step.visit(ops, 1.0, &mut totals));
        schedule.uncertainty.widen(ErrorSource::Kernels, step.deviations_of(&totals));
        collectives::carry(schedule, [self.from.fabric(), self.to.fabric()]);
        if schedule.recorded_on.is_some() {
            schedule.recorded_on = Some(self.to.gpu.model.clone());
            schedule.recorded_machine = Some(self.to.clone().into());
        }
    }

    /// The same step for the kernels of `schedule`, which share the cache and the power limit.
    fn within(&self, schedule: &Schedule) -> Self {
        let mut step = self.clone();
        let mut shapes = schedule.written_ops().filter_map(|op| op.kernel()?.shape.as_deref());
        if self.changes_gpu() && shapes.all(|shape| shape.check().is_ok()) {
            step.costs = step.costs.map(|both| both.map(|costs| costs.within(schedule)));
        }
        if let Some([from, to]) = &step.costs {
            step.rates = [self.rates[0].in_job(from), self.rates[1].in_job(to)];
        }
        step
    }

    fn deviations_of(&self, totals: &Totals) -> [f64; 2] {
        let of_costs = totals.costed.deviation() * self.cost_error();
        let share = (totals.others.likely / totals.costed.time()).min(1.0);
        let of_rates = if self.is_guessed() { GUESSED_RATES * (1.0 - share) } else { 0.0 };
        self.deviations(totals.others)
            .map(|others| (others * share).hypot(of_costs).hypot(of_rates))
    }

    fn visit(&self, ops: &mut [Op], turns: f64, totals: &mut Totals) {
        for op in ops {
            let inner_turns = turns * op.turns() as f64;
            self.visit(op.body_mut(), inner_turns, totals);
            let Some(kernel) = op.kernel() else { continue };
            let given = kernel.work.time().micros() * grid::times_given(kernel, &self.to.gpu);
            if given == 0.0 {
                continue;
            }
            let time = if kernel.real || kernel.shape.is_some() {
                self.time_of(kernel)
            } else {
                Estimate::exactly(given)
            };
            match self.by_cost(kernel).filter(|_| self.changes_gpu()) {
                Some((shape, costs)) => {
                    totals.costed.add(Some(shape), turns * time.likely, &costs.each_ref())
                }
                None => {
                    totals.costed.add_exact(turns * time.likely);
                    totals.others.add(time, turns);
                }
            }
            op.scale_time(time.likely / given);
        }
    }
}

/// The times of a schedule's kernels after a move.
#[derive(Default)]
struct Totals {
    /// Of all kernels, with the errors of those that follow their costs.
    costed: Spread,
    /// Of the others.
    others: Estimate,
}
