//! Moves a job to another GPU.

use lanecast_model::{
    Bytes, Estimate, Gpu, Kernel, Move, Profile, Time, TimedOn, grid_follows_gpu,
};

use super::{
    compute::Compute,
    pipeline::Pipeline,
    traced::{BYTES_PER_THREAD, TracedKernel},
};
use crate::Sample;

impl Pipeline {
    /// Scales the kernels' times by what bounds them. What cannot be told widens every interval.
    pub fn follow(&mut self, from: &TimedOn, to: &Profile) {
        match from {
            TimedOn::Known(machine) => {
                if let Some(step) = Move::between(machine, to) {
                    let jumps = Compute::new(self, to).curve.jumps;
                    *self = self.after(&step);
                    // Scaling bends the curve, and that is no change of algorithm.
                    self.measured_jumps = Some(jumps);
                }
            }
            TimedOn::Unknown => self.kernel_deviations = TimedOn::UNKNOWN_DEVIATIONS,
            TimedOn::Unnamed => {}
        }
    }

    /// Makes the kernels take `factor` times as long.
    pub(crate) fn scale_kernels(&mut self, factor: f64) {
        let scaled = |time: Time| time.scaled(factor).max(Time::from_picos(1));
        for sample in &mut self.samples {
            sample.set_kernel_time(scaled(sample.kernel_time));
        }
        for kernel in self.traced.iter_mut().flat_map(|traced| &mut traced.kernels) {
            kernel.time = scaled(kernel.time);
        }
        self.kernel_time = self.kernel_time.scaled(factor);
    }

    fn after(&self, step: &Move) -> Self {
        let mut moved = self.clone();
        // The spread is that of all the timed sizes together, so mostly that of the largest.
        let mut total = Estimate::default();
        let mut change = |time: &mut Time, cases: Estimate| {
            total.add(cases, 1.0);
            *time = Time::from_micros(cases.likely).max(Time::from_picos(1));
        };
        for sample in &mut moved.samples {
            let cases = self.chunk_after(step, sample.input, sample.kernel_time);
            change(&mut sample.kernel_time, cases);
        }
        if self.kernel_time > Time::ZERO {
            let kernel = self.unknown_kernel(self.divided(), self.kernel_time);
            change(&mut moved.kernel_time, step.time_of(&kernel));
        }
        for kernel in moved.traced.iter_mut().flat_map(|traced| &mut traced.kernels) {
            let class = kernel.class.clone();
            let cases =
                step.time_of(&Kernel { class, ..kernel.with_grid(kernel.blocks, kernel.time) });
            change(&mut kernel.time, cases);
            kernel.resize_with_gpu(step.gpus());
        }
        keep_shape(&self.samples, &mut moved.samples);
        for (before, after) in self.samples.iter().zip(&mut moved.samples) {
            let time = after.kernel_time;
            *after = *before;
            after.set_kernel_time(time);
        }
        moved.kernel_deviations = step.deviations(total);
        moved.recorded_on = Some(step.destination().gpu.model.clone());
        moved.recorded_machine = Some(step.destination().clone().into());
        moved
    }

    /// The microseconds of all the kernels of a chunk of `size`, which `took` this long before.
    fn chunk_after(&self, step: &Move, size: Bytes, took: Time) -> Estimate {
        let kernels: Vec<Kernel> = match &self.traced {
            Some(traced) => traced.resized(size.get() as f64, step.gpus()[0]).collect(),
            None => vec![self.unknown_kernel(size, took.scaled(1.0 / f64::from(self.kernels)))],
        };
        let before: Time = kernels.iter().map(|kernel| kernel.work.time()).sum();
        if before == Time::ZERO {
            return Estimate::exactly(took.micros());
        }
        let mut after = Estimate::default();
        kernels.iter().for_each(|kernel| after.add(step.time_of(kernel), took.ratio(before)));
        after
    }

    /// One of the kernels of a chunk. Together they at least read its input and write its output.
    fn unknown_kernel(&self, size: Bytes, time: Time) -> Kernel {
        let [input, output] = self.share(size);
        let blocks = match self.blocks {
            Some(all) => all as f64 * size.get() as f64 / self.divided().get() as f64,
            None => input.max(output).get() as f64 / BYTES_PER_THREAD / f64::from(self.threads),
        };
        let mut kernel = Kernel::grid(0, blocks.ceil() as u64, self.threads, time);
        kernel.operand_bytes = Bytes::new((input + output).get() / u64::from(self.kernels));
        kernel
    }
}

/// Small chunks lie on a floor of latencies, which is no higher on a GPU that is faster on the whole.
/// No larger chunk gets under that floor, unless it did before.
fn keep_shape(before: &[Sample], after: &mut [Sample]) {
    let mut by_size: Vec<(&Sample, &mut Sample)> = before.iter().zip(after).collect();
    by_size.sort_by_key(|(sample, _)| sample.input);
    let Some((before, after)) = by_size.last() else { return };
    let most = after.kernel_time.ratio(before.kernel_time).max(1.0);
    let mut smaller: Option<[Time; 2]> = None;
    for (before, after) in &mut by_size {
        let floor = smaller.map(|[was, is]| is.scaled(before.kernel_time.ratio(was).min(1.0)));
        after.kernel_time =
            after.kernel_time.min(before.kernel_time.scaled(most)).max(floor.unwrap_or_default());
        smaller = Some([before.kernel_time, after.kernel_time]);
    }

    // Below the samples, the floor is where the line through the two smallest meets a size of zero.
    if let [(first, first_after), (second, second_after), ..] = &mut by_size[..]
        && first.input < second.input
        && first.kernel_time < second.kernel_time
    {
        let share = first.input.get() as f64 / second.input.get() as f64;
        let over_the_line = first.kernel_time - second.kernel_time.scaled(share);
        let highest = second_after.kernel_time.scaled(share) + over_the_line.scaled(most);
        first_after.kernel_time = first_after.kernel_time.min(highest).max(Time::from_picos(1));
    }
}

impl TracedKernel {
    /// A grid that was sized to one GPU is sized to the next.
    fn resize_with_gpu(&mut self, [from, to]: [&Gpu; 2]) {
        let Ok(per_sm) = from.blocks_per_sm_of(&self.with_grid(self.blocks, Time::ZERO)) else {
            return;
        };
        let sms = u64::from(from.sms);
        if grid_follows_gpu(self.blocks, sms, sms * u64::from(per_sm)) {
            self.blocks = (self.blocks * u64::from(to.sms)).div_ceil(sms);
        }
    }
}
