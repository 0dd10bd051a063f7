//! Says how well a grid uses the SMs of a GPU.

use crate::{Gpu, Kernel, Work};

/// Whether the grid follows the GPU and not the data: its blocks loop over their work.
pub fn grid_follows_gpu(blocks: u64, sms: u64, room: u64) -> bool {
    let about_one_each = blocks > sms / 2 && blocks <= sms;
    about_one_each || (blocks <= room && blocks.is_multiple_of(sms))
}

/// What a grid's time is in proportion to. Blocks that wait on latency take whole waves, and blocks
/// that compete for their SM take turns. A trace does not show which, so this lies between.
pub fn load(blocks: u64, sms: u64, room: u64) -> f64 {
    (blocks.div_ceil(room) as f64 * blocks.div_ceil(sms) as f64).sqrt()
}

/// How often the time that `kernel` gives passes in it: once for each wave, if it is a block's.
pub(super) fn times_given(kernel: &Kernel, gpu: &Gpu) -> f64 {
    let Work::Blocks { blocks, .. } = kernel.work else { return 1.0 };
    let Ok(per_sm) = gpu.blocks_per_sm_of(kernel) else { return 1.0 };
    blocks.div_ceil(u64::from(per_sm.max(1)) * u64::from(gpu.sms)) as f64
}

/// The ways in which a grid may carry over. Each is how many times as long its SMs take as if the work
/// were spread evenly, before and after.
pub(super) struct Unevenness {
    /// If the grid stays as it is.
    pub(super) fixed: [f64; 2],
    /// If it is chosen anew for the GPU, as it seems to have been.
    pub(super) resized: Option<[f64; 2]>,
}

impl Unevenness {
    /// A block that `fills_its_sm` keeps the SM's arithmetic busy by itself.
    pub(super) fn of(kernel: &Kernel, fills_its_sm: bool, gpus: [&Gpu; 2]) -> Self {
        let per_sm = gpus.map(|gpu| gpu.blocks_per_sm_of(kernel).ok().map(u64::from));
        let (Some((blocks @ 1.., _)), Some(own @ 1..)) = (kernel.work.grid(), per_sm[0]) else {
            return Self { fixed: [1.0; 2], resized: None };
        };
        let per_sm = if fills_its_sm { [1, 1] } else { [own, per_sm[1].unwrap_or(own).max(1)] };
        let fixed = [0, 1].map(|side| {
            let sms = u64::from(gpus[side].sms);
            let even = blocks as f64 / sms as f64 / (per_sm[0] as f64).sqrt();
            load(blocks, sms, sms * per_sm[side]) / even
        });
        let sms = u64::from(gpus[0].sms);
        Self { fixed, resized: grid_follows_gpu(blocks, sms, sms * own).then_some([fixed[0]; 2]) }
    }
}
