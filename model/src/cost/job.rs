//! Costs kernels as part of a job, whose weights share the cache and whose kernels share the power limit.

use std::borrow::Cow;

use super::{Cost, Costs, Spread};
use crate::{
    Direction, Error, ErrorSource, Framework, Gpu, Kernel, KernelClass, Op, Precision, Product,
    Schedule, Shape, Site, Time, Work,
};

/// A job that takes this many microseconds has made the clock fall half of the way. That needs about 50 ms
/// of load, and a job is taken to run a few dozen times in a row, as one does when it is timed.
const HALF_THROTTLED: f64 = 1300.0;
/// The share of the power limit that a kernel leaves to others if it is not slowed itself. Streaming
/// through memory draws nearly as much as a product.
const SPARED_BY_KERNELS: f64 = 0.1;
/// The same while the GPU is idle.
const SPARED_WHEN_IDLE: f64 = 0.6;
/// The bytes that PCIe 5.0 moves in a microsecond.
const QUICK_LINK: f64 = 55e3;
/// The same for a quick host that stages pageable memory.
const QUICK_STAGING: f64 = 20e3;
/// The side of a square product that keeps a GPU as busy as any can.
const BUSIEST: u64 = 8192;

/// What a job's kernels ask of the power limit, in microseconds.
#[derive(Default)]
pub struct Load {
    busy: f64,
    /// What the kernels would lose if each ran alone for long.
    excess: f64,
    /// What the others make up for.
    spared: f64,
}

impl Load {
    pub fn add(&mut self, cost: Cost, turns: f64) {
        self.busy += turns * cost.burst;
        if cost.sustained > cost.burst {
            self.excess += turns * (cost.sustained - cost.burst);
        } else {
            self.spared += turns * cost.burst * SPARED_BY_KERNELS;
        }
    }

    /// How far the clock falls, from 0 to 1, if the kernels run once in every `period`.
    pub fn throttled(&self, period: f64) -> f64 {
        let spared = self.spared + (period - self.busy).max(0.0) * SPARED_WHEN_IDLE;
        let in_the_end = if self.excess > spared { 1.0 - spared / self.excess } else { 0.0 };
        in_the_end / (1.0 + (HALF_THROTTLED / period.max(self.busy)).powi(2))
    }
}

impl Costs {
    /// The microseconds of a kernel of this `shape` that is a job by itself.
    pub fn time_alone(&self, shape: &Shape) -> f64 {
        let cost = Self { weights: 0.0, ..self.clone() }.of_shape(shape);
        let mut load = Load::default();
        load.add(cost, 1.0);
        cost.when(load.throttled(0.0))
    }

    /// The cost of a kernel that took `time` in a burst. Attention draws as much as a product does, and
    /// so does a product of which only the class is known.
    pub fn of_timed(&self, kernel: &Kernel, time: f64) -> Cost {
        let like = match (kernel.shape.as_deref(), kernel.class.as_deref()) {
            (Some(Shape::Attention(attention)), _) => busiest(attention.precision),
            (Some(&shape), _) => shape,
            (None, Some(&KernelClass { kind, precision, .. })) if kind.multiplies() => {
                busiest(precision.unwrap_or(Precision::Fp16))
            }
            (None, _) => return Cost::steady(time),
        };
        let cost = self.of_shape(&like);
        let working = (time - self.product_latency).max(0.0);
        let slowed = time + working * (cost.sustained / cost.burst - 1.0);
        // A kernel that is already slower than the limit makes it draws less, or was timed at the limit.
        let slowest = match kernel.shape.as_deref() {
            Some(shape @ Shape::Attention(_)) => self.of_shape(shape).sustained,
            Some(Shape::Product(_) | Shape::Convolution(_)) => cost.sustained,
            None => slowed,
        };
        Cost { burst: time, sustained: slowed.min(slowest).max(time) }
    }

    /// How many times as fast large products run in this job as they would at the power limit.
    pub(crate) fn headroom(&self, precision: Precision) -> f64 {
        let cost = self.of_shape(&busiest(precision));
        cost.sustained / cost.when(self.throttled)
    }

    /// The costs on the same GPU within `schedule`.
    pub(crate) fn within(mut self, schedule: &Schedule) -> Self {
        let shapes = schedule.written_ops().filter_map(|op| op.kernel()?.shape.as_deref());
        self.weights = shapes.map(weights_of).sum();
        let mut load = Load::default();
        schedule.each_kernel(|kernel, turns| {
            let cost = if kernel.shape.is_some() || kernel.work.is_untimed() {
                self.of_kernel(kernel)
            } else {
                self.of_timed(kernel, kernel.work.time().micros())
            };
            load.add(cost, turns);
        });
        Self { throttled: load.throttled(least_period(schedule)), ..self }
    }
}

/// The microseconds that `schedule` takes however quick its kernels are: those of its host, or of its
/// copies one way.
fn least_period(schedule: &Schedule) -> f64 {
    let (mut host, mut copied_in, mut copied_out) = (0.0, 0.0, 0.0);
    schedule.each_op(|op, turns| {
        host += turns * op.host_time().map_or(0.0, Time::micros);
        let Some(copy) = op.copy() else { return };
        let bytes = turns * copy.bytes.get() as f64;
        match copy.direction {
            Direction::DeviceToDevice => {}
            _ if copy.is_pageable() => host += bytes / QUICK_STAGING,
            Direction::HostToDevice => copied_in += bytes / QUICK_LINK,
            Direction::DeviceToHost => copied_out += bytes / QUICK_LINK,
        }
    });
    (host / schedule.thread_ops().count() as f64).max(copied_in).max(copied_out)
}

fn busiest(precision: Precision) -> Shape {
    Shape::Product(Product { m: BUSIEST, n: BUSIEST, k: BUSIEST, batch: 1, precision })
}

/// The larger factor of a product is taken for its weights.
fn weights_of(shape: &Shape) -> f64 {
    let Shape::Product(product) = shape else { return 0.0 };
    let [left, right, _] = product.operands();
    left.max(right)
}

impl Schedule {
    /// The same schedule, in which each kernel that had no time takes what it costs on `gpu`.
    pub fn costed_on(&self, gpu: &Gpu) -> Result<Cow<'_, Self>, Error> {
        let mut untimed =
            self.walk().filter_map(|(site, op)| Some((site, untimed(op)?))).peekable();
        let Some(&(first, _)) = untimed.peek() else { return Ok(Cow::Borrowed(self)) };
        // Sizes are checked before they are costed.
        self.check()?;
        let refusal = |site: Site, why: String| Error::new(why).at(self.path(site)).of_machine();
        let costs = Costs::on(gpu).ok_or_else(|| {
            let why = "this kernel has no `time`, and the profile has no `gpu.plain_per_sm` to cost it by";
            refusal(first, why.into())
        })?;
        for (site, kernel) in untimed {
            check_precision(kernel, gpu, self.framework()).map_err(|why| refusal(site, why))?;
        }
        Ok(Cow::Owned(self.with_times_from(&costs.within(self))))
    }

    fn with_times_from(&self, costs: &Costs) -> Self {
        let time_of = |kernel: &Kernel| costs.of_kernel(kernel).when(costs.throttled);
        let mut spread = Spread::default();
        self.each_kernel(|kernel, turns| {
            if kernel.work.is_untimed() {
                spread.add(kernel.shape.as_deref(), turns * time_of(kernel), &[costs]);
            } else {
                spread.add_exact(turns * kernel.work.time().micros());
            }
        });
        let mut costed = self.clone();
        costed.uncertainty.widen(ErrorSource::Kernels, [spread.deviation(); 2]);
        costed.edit(|_, op| {
            let Some(kernel) = op.kernel_mut() else { return };
            let Work::Untimed { grid } = kernel.work else { return };
            let time = Time::from_micros(time_of(kernel));
            kernel.work = match grid {
                Some((blocks, threads)) => Work::Grid { blocks, threads, time },
                None => Work::Full(time),
            };
            kernel.real = true;
        });
        costed
    }
}

fn untimed(op: &Op) -> Option<&Kernel> {
    op.kernel().filter(|kernel| kernel.work.is_untimed())
}

fn check_precision(kernel: &Kernel, gpu: &Gpu, framework: Framework) -> Result<(), String> {
    let Some(shape) = kernel.shape.as_deref() else { return Ok(()) };
    let (asked, nearest) = (shape.precision(), gpu.nearest_precision(shape.precision()));
    // Frameworks only allow TF32, and do without it where there is none.
    let is_optional = asked == Precision::Tf32 && framework != Framework::Cuda;
    if asked == nearest || is_optional {
        return Ok(());
    }
    let instead = match asked {
        Precision::Bf16 => gpu.nearest_precision(Precision::Fp16),
        Precision::Fp64 | Precision::Fp32 | Precision::Tf32 | Precision::Fp16 | Precision::Fp8 => {
            nearest
        }
    };
    Err(format!(
        "{} has no {asked} tensor cores; the nearest precision that it has is {instead}",
        gpu.model
    ))
}
