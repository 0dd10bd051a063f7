//! Takes kernels from the GPU that they were timed on to another.
//!
//! A kernel's [`character`] tells what it may be bound by, and [`roofline`] what each of those cases would
//! take. The likely case becomes the kernel's time, and the others widen the interval.

mod character;
mod grid;
mod refit;
mod roofline;
mod timed_on;

pub use grid::{grid_follows_gpu, load};
pub use timed_on::TimedOn;

use self::roofline::Rates;
use crate::{ErrorSource, Estimate, Gpu, Kernel, Op, Profile, RecordedMachine, Schedule, Time};

// Standard deviations of the logarithm of all kernels' time, beyond what their cases span.
/// Between GPUs with the same SMs, whose clocks sag differently under load.
const SAME_SMS: f64 = 0.02;
/// Between kinds of SM, which have other caches, and for which libraries choose other kernels. This is
/// a judgement, as no such pair has been measured.
const OTHER_SMS: f64 = 0.2;
/// If the rates of either GPU are only guessed.
const GUESSED_RATES: f64 = 0.4;

/// What a collective takes however fast its link is.
const COLLECTIVE_LATENCY: Time = Time::from_nanos(10_000);

/// The step from one machine to another.
pub struct Move {
    from: RecordedMachine,
    to: RecordedMachine,
    /// Before and after.
    rates: [Rates; 2],
}

impl Move {
    /// None if kernels would take the same on both.
    pub fn between(from: &RecordedMachine, to: &Profile) -> Option<Self> {
        let (from, to) = (from.clone(), RecordedMachine::of(to));
        let rates = Rates::of_both(&from.gpu, &to.gpu);
        let step = Self { from, to, rates };
        (step.changes_gpu() || step.from.peer != step.to.peer).then_some(step)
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
        self.rates[0] != self.rates[1]
    }

    /// The microseconds that `kernel` takes after the move, with the GPU to itself.
    pub fn time_of(&self, kernel: &Kernel) -> Estimate {
        let time = kernel.work.time().micros() * grid::times_given(kernel, &self.from.gpu);
        if !self.changes_gpu() {
            return Estimate::exactly(time);
        }
        roofline::time(kernel, time, self.gpus(), &self.rates)
    }

    /// The microseconds of a collective that `took` this long before.
    fn time_of_collective(&self, took: Time) -> Estimate {
        let moving = (took - COLLECTIVE_LATENCY).micros();
        let factor = self.from.peer.bytes_per_second() / self.to.peer.bytes_per_second();
        // It may instead have spent its time waiting for the other GPUs, or for a network.
        Estimate::exactly(took.micros() + moving * (factor - 1.0)).or(took.micros())
    }

    /// How far the likely time of some kernels can be trusted, towards quicker and towards slower.
    pub fn deviations(&self, total: Estimate) -> [f64; 2] {
        if total.likely <= 0.0 {
            return [0.0; 2];
        }
        let [from, to] = self.gpus();
        let is_guessed =
            |machine: &RecordedMachine| machine.guessed || machine.gpu.plain_per_sm.is_none();
        let common = if !self.changes_gpu() {
            0.0
        } else if from.model != to.model && (is_guessed(&self.from) || is_guessed(&self.to)) {
            GUESSED_RATES
        } else if from.model != to.model && !self.rates[0].has_sms_like(&self.rates[1]) {
            OTHER_SMS
        } else {
            SAME_SMS
        };
        total.deviations().map(|deviation| deviation.hypot(common))
    }

    /// Moves the real kernels and the collectives of `schedule`. Stand-ins take the same anywhere.
    pub fn apply(&self, schedule: &mut Schedule) {
        let mut total = Estimate::default();
        schedule.thread_ops_mut().for_each(|ops| self.visit(ops, 1.0, &mut total));
        schedule.uncertainty.widen(ErrorSource::Kernels, self.deviations(total));
        if schedule.recorded_on.is_some() {
            schedule.recorded_on = Some(self.to.gpu.model.clone());
            schedule.recorded_machine = Some(self.to.clone().into());
        }
    }

    fn visit(&self, ops: &mut [Op], turns: f64, total: &mut Estimate) {
        for op in ops {
            let inner_turns = turns * op.turns() as f64;
            self.visit(op.body_mut(), inner_turns, total);
            let Some(kernel) = op.kernel() else { continue };
            let given = kernel.work.time().micros() * grid::times_given(kernel, &self.to.gpu);
            let time = if op.is_collective() {
                self.time_of_collective(kernel.work.time())
            } else if kernel.real {
                self.time_of(kernel)
            } else {
                Estimate::exactly(given)
            };
            total.add(time, turns);
            if given > 0.0 {
                op.scale_time(time.likely / given);
            }
        }
    }
}
