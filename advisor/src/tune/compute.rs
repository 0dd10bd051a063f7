//! Makes the kernels that one chunk runs, from whatever the pipeline knows about them.

use lanecast_model::{Bytes, Kernel, Op, Profile, Schedule, Time, Transfer, Z_90, simulate};

use super::{
    curve::{Curve, Shape},
    pipeline::Pipeline,
    samples::Sample,
    traced::{BYTES_PER_THREAD, threads_of},
};

/// Beside copies and over many chunks, a kernel's time differs from its sample by up to this factor.
const IN_A_PIPELINE: f64 = 1.08;
/// Some kernels need this many times the usual input to fill a GPU.
const FILLING_MARGIN: f64 = 2.0;
/// A real kernel's floor may be this long, however little its work.
const LAUNCH_FLOOR_US: f64 = 5.0;

/// The size of a count that the host reads back.
pub(super) const COUNT_BYTES: Bytes = Bytes::new(8);

/// The kernels of one chunk, which are on stream 0 until they are given another.
#[derive(Clone)]
pub(super) struct ChunkKernels {
    pub(super) kernels: Vec<Kernel>,
    /// How many times each is launched.
    pub(super) repeats: u32,
}

impl ChunkKernels {
    pub(super) fn time(&self) -> Time {
        self.kernels.iter().map(|kernel| kernel.work.time()).sum::<Time>() * self.repeats.into()
    }

    pub(super) fn scaled(mut self, factor: f64) -> Self {
        self.kernels.iter_mut().for_each(|kernel| kernel.work = kernel.work.scaled(factor));
        self
    }
}

pub(super) struct Compute<'a> {
    pipeline: &'a Pipeline,
    profile: &'a Profile,
    pub(super) curve: Curve,
    /// How long the GPU stands idle while a function that waits reads a value back.
    round_trip: Time,
}

impl<'a> Compute<'a> {
    pub(super) fn new(pipeline: &'a Pipeline, profile: &'a Profile) -> Self {
        let mut samples: Vec<Sample> =
            pipeline.samples.iter().copied().chain(pipeline.whole_sample()).collect();
        let gaps = profile.kernel.graph_latency * pipeline.launches();
        if let Some(traced) = &pipeline.traced
            && samples.iter().all(|sample| sample.input != traced.input)
        {
            let time: Time = traced.kernels.iter().map(|kernel| kernel.time).sum();
            samples.push(Sample::new(traced.input, time + gaps));
        }
        let filling_size = threads_of(&profile.gpu) * BYTES_PER_THREAD * FILLING_MARGIN;
        let least_floor = LAUNCH_FLOOR_US * pipeline.launches() as f64;
        let mut curve = Curve::new(&samples, filling_size, least_floor);
        if let Some(jumps) =
            pipeline.measured_jumps.as_ref().filter(|jumps| jumps.len() == curve.jumps.len())
        {
            curve.jumps.clone_from(jumps);
        }
        let round_trip = if pipeline.waits() { round_trip(profile) } else { Time::ZERO };
        Self { pipeline, profile, curve, round_trip }
    }

    pub(super) fn kernels(&self, chunk: Bytes) -> ChunkKernels {
        let size = chunk.get() as f64;
        if self.pipeline.has_one_time() {
            return self.repeated(self.share_of_whole(size));
        }
        let sampled = self.with_shape(|shape| self.curve.at(size, shape)).likely;
        // A sample includes the gaps between its kernels, which the simulator adds by itself.
        let time = (sampled - self.gaps()).max(sampled / 2.0);
        match &self.pipeline.traced {
            Some(traced) => {
                let kernels: Vec<Kernel> = traced.resized(size, &self.profile.gpu).collect();
                let factor = time / total_micros(&kernels).max(f64::MIN_POSITIVE);
                ChunkKernels { kernels, repeats: 1 }.scaled(factor)
            }
            None => {
                let each = Time::from_micros(time / f64::from(self.pipeline.kernels));
                let (blocks, threads) =
                    self.grid(size).unwrap_or_else(|| self.grid_by_pace(size, sampled));
                self.repeated(Kernel::grid(0, blocks, threads, each).real())
            }
        }
    }

    /// The parts of a chunk's `kernels` before the function's first wait, before its last and after
    /// that, in the proportions of `sample`. Each wait's round trip is left out, as the simulator adds it.
    pub(super) fn around_waits(
        &self,
        kernels: &ChunkKernels,
        sample: &Sample,
    ) -> [ChunkKernels; 3] {
        let after = sample.after_waits.ratio(sample.kernel_time).min(1.0);
        let between = sample.between_waits.ratio(sample.kernel_time).min(1.0 - after);
        let idle = self.round_trip.ratio(kernels.time().max(Time::from_picos(1)));
        // So short a time between waits is only the end of the first one's round trip.
        let between = if between > 2.0 * idle { between } else { 0.0 };
        [1.0 - after - between - idle, between - idle, after]
            .map(|share| kernels.clone().scaled(share.max(0.0)))
    }

    /// The factors by which a chunk's kernels may be quicker and slower than predicted.
    pub(super) fn spread(&self, chunk: Bytes) -> [f64; 2] {
        let estimate = self.with_shape(|shape| self.curve.at(chunk.get() as f64, shape));
        if estimate.likely <= 0.0 {
            return [1.0; 2];
        }
        let [low, high] = [estimate.low / IN_A_PIPELINE, estimate.high * IN_A_PIPELINE]
            .map(|time| (time / estimate.likely).ln());
        let [quicker, slower] = self.pipeline.kernel_deviations.map(|deviation| Z_90 * deviation);
        [(-low.hypot(quicker)).exp(), high.hypot(slower).exp()]
    }

    /// The sampled sizes between which a library seems to change its algorithm.
    pub(super) fn jumps(&self) -> impl Iterator<Item = [Bytes; 2]> {
        self.curve.jumps().map(|sides| sides.map(|size| Bytes::new(size as u64)))
    }

    /// How many times the grid over the whole input fills the GPU, if the pipeline gives a grid.
    pub(super) fn waves(&self) -> Option<f64> {
        let (blocks, gpu) = (self.pipeline.blocks?, &self.profile.gpu);
        let per_sm = gpu
            .blocks_per_sm_of(&Kernel::new(0, blocks, self.pipeline.threads, Time::ZERO))
            .ok()?;
        Some(blocks as f64 / f64::from(per_sm * gpu.sms))
    }

    fn with_shape<T>(&self, estimate: impl FnOnce(Shape) -> T) -> T {
        let pipeline = self.pipeline;
        match &pipeline.traced {
            Some(traced) => estimate(Some(&|size| {
                let kernels: Vec<Kernel> = traced.resized(size, &self.profile.gpu).collect();
                (total_micros(&kernels) + self.gaps()).max(f64::MIN_POSITIVE)
            })),
            None if pipeline.has_one_time() => estimate(Some(&|size| {
                let each = total_micros(&[self.share_of_whole(size)]);
                (each * self.waves_of(size).unwrap_or(1.0)).max(f64::MIN_POSITIVE)
            })),
            None if self.waves().is_some() => {
                estimate(Some(&|size| self.waves_of(size).unwrap_or(1.0)))
            }
            None => estimate(None),
        }
    }

    /// The chunk's part of a kernel whose time is known for the whole input alone.
    fn share_of_whole(&self, size: f64) -> Kernel {
        let Pipeline { kernel_time, kernel_fixed, .. } = *self.pipeline;
        match (self.grid(size), self.waves(), self.waves_of(size)) {
            (Some((blocks, threads)), Some(all_waves), Some(own_waves)) => {
                let wave = kernel_time.scaled(1.0 / all_waves.ceil());
                Kernel::new(0, blocks, threads, wave + kernel_fixed.scaled(1.0 / own_waves))
            }
            _ => {
                let (blocks, threads) = self.profile.gpu.full_grid();
                Kernel::new(0, blocks, threads, kernel_time.scaled(self.share(size)) + kernel_fixed)
            }
        }
    }

    /// The chunk's part of the pipeline's grid, if it has one.
    fn grid(&self, size: f64) -> Option<(u64, u32)> {
        let blocks = (self.pipeline.blocks? as f64 * self.share(size)).ceil();
        Some((blocks as u64, self.pipeline.threads))
    }

    fn waves_of(&self, size: f64) -> Option<f64> {
        let (own, _) = self.grid(size)?;
        Some((self.waves()? * own as f64 / self.pipeline.blocks? as f64).ceil())
    }

    /// A chunk that is on the floor of the curve leaves room on the GPU for those of other streams.
    fn grid_by_pace(&self, size: f64, time: f64) -> (u64, u32) {
        let (all_blocks, threads) = self.profile.gpu.full_grid();
        let filled = (self.curve.at_full_pace(size) / time).min(1.0);
        (((all_blocks as f64 * filled).ceil() as u64).max(1), threads)
    }

    fn repeated(&self, kernel: Kernel) -> ChunkKernels {
        ChunkKernels { kernels: vec![kernel], repeats: self.pipeline.kernels }
    }

    fn share(&self, size: f64) -> f64 {
        size / self.pipeline.divided().get() as f64
    }

    fn gaps(&self) -> f64 {
        (self.profile.kernel.graph_latency * self.pipeline.launches()).micros()
    }
}

fn total_micros(kernels: &[Kernel]) -> f64 {
    kernels.iter().map(|kernel| kernel.work.time().micros()).sum()
}

fn round_trip(profile: &Profile) -> Time {
    let kernel = || Op::from(Kernel::new(1, 1, 1, Time::ZERO));
    let time =
        |ops: Vec<Op>| simulate(&Schedule::new(ops), profile).map_or(Time::ZERO, |run| run.total);
    let read_back = Transfer::d2h(1, COUNT_BYTES).into();
    time(vec![kernel(), read_back, Op::sync_stream(1), kernel()]) - time(vec![kernel()])
}
