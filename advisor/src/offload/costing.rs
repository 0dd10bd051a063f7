//! Works out what each layer takes on a machine, from its measured time or from its kernels.

use lanecast_model::{
    Cost, Costs, Error, ErrorSource, Framework, Gpu, HostActivity, Kernel, KernelClass, KernelKind,
    Load, Op, Precision, Profile, ProgramSource, Schedule, StreamId, Time, TimedOn,
    simulate_timeline,
};

use super::{
    layers::{Layer, Layers, among_kernels},
    pass::{Pass, Step},
};
use crate::Variant;

/// The share of a layer's time that goes to products, once its weights have been read. It is fitted to
/// two transformers, which the power limit of an H200 slowed by 8% and 12%.
const IN_PRODUCTS: f64 = 0.6;
/// The time of the same calls wanders by this much on one host, as a deviation of its logarithm.
const MEASURED_HOST: f64 = 0.2;
/// The same for a host's time that was never measured, as hosts differ twofold.
const UNMEASURED_HOST: f64 = 0.35;

/// What one of a file's entries takes, in microseconds.
struct Times {
    /// The part that the power limit slows.
    products: Cost,
    rest: f64,
    issue: f64,
}

impl Layers {
    /// A pass on the machine of `variant`, for layers that were timed on `from`.
    pub(super) fn pass_on(&self, variant: &Variant, from: &TimedOn) -> Result<Pass, Error> {
        let profile = variant.machine();
        let timed_on = if let TimedOn::Known(machine) = from { &machine.gpu } else { &profile.gpu };
        let [before, after] = [timed_on, &profile.gpu].map(|gpu| self.power_slowdown(gpu));

        // One schedule holds them all, since they share the cache and the power limit.
        let body = |layer: &Layer| match layer.time {
            Some(time) => self.parts_of(layer, time, before, timed_on),
            None => layer.kernels.clone(),
        };
        let loops = self.layers.iter().map(|layer| Op::repeat(layer.count as u64, body(layer)));
        let mut schedule = schedule_of(loops);
        variant.carry(&mut schedule, from);

        let is_measured =
            self.layers.iter().all(|layer| layer.skipped || layer.issue_time.is_some());
        let mut pass =
            Pass::new(self.activations, schedule.uncertainty, self.recorded_on.is_some());
        let host_deviation = if is_measured { MEASURED_HOST } else { UNMEASURED_HOST };
        pass.uncertainty.set(ErrorSource::HostWork, host_deviation);
        pass.copy_issue = self.copy_issue_time.micros() / variant.host_speed;
        for (index, (layer, carried)) in self.layers.iter().zip(&schedule.ops).enumerate() {
            let mut times = match layer.time {
                Some(_) => Times::of_parts(carried.body(), after),
                None => Times::of_kernels(carried.body(), &profile).map_err(|mistake| {
                    among_kernels(mistake).within(&format!("layers[{index}]"))
                })?,
            };
            if let Some(given) = layer.issue_time {
                times.issue = given.micros() / variant.host_speed;
            }
            times.add_to(&mut pass.load, layer.count);
            (0..layer.count).for_each(|nth| pass.push(layer, nth, times.step(layer)));
        }
        Ok(pass)
    }

    fn products(&self, time: f64) -> Kernel {
        let precision = self.precision.or(Some(Precision::Fp16));
        kernel_of(
            KernelClass { kind: KernelKind::Product, precision, ..KernelClass::default() },
            time,
        )
    }

    /// How many times as long products take at the power limit as after a rest.
    fn power_slowdown(&self, gpu: &Gpu) -> f64 {
        const LONG: f64 = 1e6;
        Costs::on(gpu)
            .map_or(1.0, |costs| costs.of_timed(&self.products(LONG), LONG).sustained / LONG)
    }

    /// Two kernels that follow a change of GPU as the layer would: its products at the power limit,
    /// which is `slowdown` on `gpu`, and what memory bounds.
    fn parts_of(&self, layer: &Layer, time: Time, slowdown: f64, gpu: &Gpu) -> Vec<Op> {
        let reading = layer.weights.unwrap_or_default() / gpu.memory_bandwidth;
        let products = (time - reading).micros() * IN_PRODUCTS;
        let streaming = KernelClass { kind: KernelKind::Streaming, ..KernelClass::default() };
        let rest = kernel_of(streaming, time.micros() - products);
        vec![self.products(products * slowdown).into(), rest.into()]
    }
}

/// Layers come from a framework, which does without TF32 where there is none.
fn schedule_of(ops: impl IntoIterator<Item = Op>) -> Schedule {
    let mut schedule = Schedule::new(ops);
    schedule.source =
        Some(ProgramSource { framework: Framework::PyTorch, ..ProgramSource::default() });
    schedule
}

fn kernel_of(class: KernelClass, micros: f64) -> Kernel {
    Kernel { class: Some(class.into()), ..Kernel::timed(0, Time::from_micros(micros)).real() }
}

impl Times {
    fn of_parts(parts: &[Op], slowdown: f64) -> Self {
        let [sustained, rest] = [&parts[0], &parts[1]]
            .map(|part| part.kernel().map_or(0.0, |kernel| kernel.work.time().micros()));
        Self { products: Cost { burst: sustained / slowdown, sustained }, rest, issue: 0.0 }
    }

    /// The cost of a kernel with a shape already allows for the power limit.
    fn of_kernels(ops: &[Op], profile: &Profile) -> Result<Self, Error> {
        let mut alone = schedule_of(ops.to_vec());
        alone.edit(|_, op| op.move_to(StreamId::DEFAULT));
        let timeline = simulate_timeline(&alone, profile)?;
        let on_gpu =
            timeline.spans.iter().map(|span| span.end - span.start + profile.kernel.latency);
        let working = timeline.host.iter().filter(|span| span.activity != HostActivity::Blocked);
        Ok(Self {
            products: Cost::steady(0.0),
            rest: on_gpu.sum::<Time>().micros(),
            issue: working.map(|span| span.end - span.start).sum::<Time>().micros(),
        })
    }

    fn add_to(&self, load: &mut Load, count: usize) {
        load.add(self.products, count as f64);
        load.add(Cost::steady(self.rest), count as f64);
    }

    fn step(&self, layer: &Layer) -> Step {
        let Cost { burst, sustained } = self.products;
        Step {
            time: Cost { burst: burst + self.rest, sustained: sustained + self.rest },
            issue: self.issue,
            waits: layer.waits || layer.kernels.iter().any(Op::is_sync),
        }
    }
}
