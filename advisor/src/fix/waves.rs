//! Spreads a grid over whole waves.

use lanecast_model::{Framework, Gpu, Kernel, Op, Schedule, Work};

use super::edit::edited;

/// A grid of the user's own whose last wave is at most half full.
#[derive(Clone, Copy)]
pub(crate) struct PartialWave {
    pub(crate) blocks: u64,
    /// The blocks that the GPU holds at once.
    pub(crate) room: u64,
    threads: u32,
}

impl PartialWave {
    pub(crate) fn of(op: &Op, gpu: &Gpu, framework: Framework) -> Option<Self> {
        let kernel = op.kernel()?;
        let (blocks, threads) = kernel.work.grid()?;
        let room = u64::from(gpu.blocks_per_sm_of(kernel).ok()?) * u64::from(gpu.sms);
        let is_thin = blocks > room && (1..=room / 2).contains(&(blocks % room));
        let is_users = framework == Framework::Cuda
            && kernel.class.as_ref().is_none_or(|class| !class.library);
        (is_thin && is_users).then_some(Self { blocks, room, threads })
    }

    /// The same work without its last wave.
    fn spread(self, work: Work) -> Work {
        let waves = self.blocks / self.room;
        let block_time = if let Work::Blocks { block_time, .. } = work {
            block_time
        } else {
            work.time().scaled(1.0 / (waves + 1) as f64)
        };
        let longer = block_time.scaled(self.blocks as f64 / (waves * self.room) as f64);
        Kernel::new(0, waves * self.room, self.threads, longer).work
    }
}

pub(super) fn make_whole(schedule: &Schedule, gpu: &Gpu) -> Schedule {
    let framework = schedule.framework();
    edited(schedule, |_, op| {
        if let Some(partial) = PartialWave::of(op, gpu, framework)
            && let Some(kernel) = op.kernel_mut()
        {
            kernel.work = partial.spread(kernel.work);
        }
    })
}
