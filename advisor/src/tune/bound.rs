//! Works out times that no run of a plan can beat.

use lanecast_model::{Bytes, Gpu, Kernel, Profile, Time};

use super::{choices::Buffering, compute::Compute, parts::Side, pipeline::Pipeline, plan::Plan};

pub(super) struct Bounds<'a> {
    pub(super) pipeline: &'a Pipeline,
    pub(super) compute: &'a Compute<'a>,
    pub(super) profile: &'a Profile,
}

impl Bounds<'_> {
    /// The time that the links, the engines and the SMs need for the work itself.
    pub(super) fn of_hardware(&self, plan: &Plan) -> Time {
        let [input, compute, output] = self.stages(plan);
        let link = &self.profile.link;
        let on_one_gpu = if plan.memory == Buffering::ZeroCopy {
            input.max(output).scaled(1.0 / link.zero_copy_efficiency).max(compute)
        } else {
            let requests = (self.pipeline.crossing(Side::Input) / link.d2h())
                .scaled(link.read_requests / link.cached_d2h_gain.max(1.0));
            match self.profile.copy.engines {
                0 => input + compute + output,
                1 => compute.max(input + output),
                _ => compute.max(input).max(output + requests),
            }
        };
        on_one_gpu.scaled(1.0 / f64::from(plan.gpus))
    }

    /// As [`Self::of_hardware`], and also the time of the host's calls and of the chunks in one slot.
    pub(super) fn of_plan(&self, plan: &Plan) -> Time {
        let pipeline = self.pipeline;
        let calls = pipeline.bare_calls(plan.memory, self.profile);
        let own_work = pipeline.issue_work(plan, self.profile) + pipeline.host_time;
        let host = if plan.graph { Time::ZERO } else { (calls + own_work) * plan.chunks };

        let in_series = if plan.order.has_stage_streams() {
            1
        } else {
            self.whole_chunks(plan).div_ceil(plan.slots())
        };
        let share =
            in_series as f64 * plan.chunk_bytes.get() as f64 / pipeline.divided().get() as f64;
        let [input, compute, output] = self.stages(plan);
        // With uneven work, any one slot may have next to none.
        let compute = if pipeline.work.is_empty() { compute } else { Time::ZERO };
        let slot = if plan.memory == Buffering::ZeroCopy {
            Time::ZERO
        } else {
            (input + compute + output).scaled(share)
        };
        self.of_hardware(plan).max(host).max(slot)
    }

    /// The most that `finer` chunks can save over `coarser` ones: the time in which a pipeline fills
    /// and drains, and what its kernels gain.
    pub(super) fn gain_of_finer(&self, coarser: &Plan, finer: &Plan) -> Time {
        let kernels = |plan: &Plan| self.compute.kernels(plan.chunk_bytes).time() * plan.chunks;
        let [input, _, output] = self.stages(coarser);
        let stages = [input, kernels(coarser), output];
        let slowest = stages.into_iter().fold(Time::ZERO, Time::max);
        let hidden = stages.into_iter().sum::<Time>() - slowest;
        hidden.scaled(1.0 / coarser.chunks as f64) + (kernels(coarser) - kernels(finer))
    }

    /// The least time of each stage over all the data.
    fn stages(&self, plan: &Plan) -> [Time; 3] {
        let (pipeline, link) = (self.pipeline, &self.profile.link);
        let output = (pipeline.crossing(Side::Output) / link.d2h())
            .scaled(1.0 / link.cached_d2h_gain.max(1.0));
        let compute = if pipeline.has_one_time() {
            // The blocks of a grid with a partial wave could be packed more tightly than they are alone.
            let filled = self.compute.waves().map_or(1.0, |waves| waves / waves.ceil());
            (pipeline.kernel_time * pipeline.kernels.into()).scaled(filled)
        } else {
            let chunks = self.whole_chunks(plan);
            let work = pipeline.work_on(0..plan.chunk_bytes.get() * chunks);
            (self.packed(plan.chunk_bytes) * chunks).scaled(work)
        };
        [pipeline.crossing(Side::Input) / link.h2d(), compute, output]
    }

    /// The time of one chunk's kernels if they left no thread, or no register, of the GPU idle.
    fn packed(&self, chunk: Bytes) -> Time {
        let (gpu, chunk) = (&self.profile.gpu, self.compute.kernels(chunk));
        let (mut threads, mut registers) = (Time::ZERO, Time::ZERO);
        for kernel in &chunk.kernels {
            let resident = resident_threads(kernel, gpu);
            let register_share =
                resident * f64::from(kernel.registers) / f64::from(gpu.registers_per_sm);
            threads += kernel.work.time().scaled(resident / f64::from(gpu.threads_per_sm));
            registers += kernel.work.time().scaled(register_share);
        }
        threads.max(registers) * chunk.repeats.into()
    }

    fn whole_chunks(&self, plan: &Plan) -> u64 {
        self.pipeline.divided().get() / plan.chunk_bytes.get()
    }
}

/// The kernel's threads on one SM, on average over its waves.
fn resident_threads(kernel: &Kernel, gpu: &Gpu) -> f64 {
    let (blocks, threads) = kernel.work.grid().unwrap_or_else(|| gpu.full_grid());
    let room = u64::from(gpu.blocks_per_sm_of(kernel).unwrap_or(1)) * u64::from(gpu.sms);
    blocks as f64 * f64::from(threads) / blocks.div_ceil(room) as f64 / f64::from(gpu.sms)
}
