//! Kernels whose grids are known, and how each responds to a smaller chunk.

use std::sync::Arc;

use lanecast_model::{Bytes, Gpu, Kernel, KernelClass, Time, grid_follows_gpu, load};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each thread of a kernel commonly takes one vector of this size, so a GPU is full when each of its
/// threads has as much input.
pub(super) const BYTES_PER_THREAD: f64 = 16.0;
/// Even a kernel of one idle block takes this long.
const SHORTEST_US: f64 = 1.0;

/// The kernels of one run over some input, as a trace shows them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Traced {
    /// The input of that run. In a pipeline with no input, its output.
    pub input: Bytes,
    /// Its kernels, in order.
    pub kernels: Vec<TracedKernel>,
}

/// One kernel of a traced run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TracedKernel {
    /// A name for timelines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What kind of work it does. Left out, that is told from its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Arc<KernelClass>>,
    /// Its time alone on the GPU.
    pub time: Time,
    /// The blocks in its grid.
    pub blocks: u64,
    /// The threads in a block.
    pub threads: u32,
    /// Registers for each thread.
    #[serde(default)]
    pub registers: u32,
    /// Shared memory for each block.
    #[serde(default)]
    pub shared_memory: Bytes,
}

impl Traced {
    /// The kernels for a chunk of `size` bytes.
    pub(super) fn resized(&self, size: f64, gpu: &Gpu) -> impl Iterator<Item = Kernel> {
        let input = self.input.get() as f64;
        let filling_share = threads_of(gpu) * BYTES_PER_THREAD / input;
        self.kernels.iter().map(move |kernel| kernel.resized(size / input, filling_share, gpu))
    }
}

pub(super) fn threads_of(gpu: &Gpu) -> f64 {
    f64::from(gpu.sms) * f64::from(gpu.threads_per_sm)
}

impl TracedKernel {
    /// The kernel over `share` of its data, of which `filling_share` would just fill the GPU.
    fn resized(&self, share: f64, filling_share: f64, gpu: &Gpu) -> Kernel {
        let sms = u64::from(gpu.sms);
        let per_sm = gpu.blocks_per_sm_of(&self.with_grid(self.blocks, Time::ZERO)).ok();
        let room = per_sm.map(|per_sm| u64::from(per_sm) * sms);
        let (blocks, factor) = match room {
            Some(room) if !grid_follows_gpu(self.blocks, sms, room) => {
                let blocks = (self.blocks as f64 * share).ceil() as u64;
                (blocks, load(blocks, sms, room) / load(self.blocks, sms, room))
            }
            _ => (self.blocks, share.max(filling_share) / filling_share.max(1.0)),
        };
        let shortest = self.time.micros().min(SHORTEST_US);
        let time = Time::from_micros(shortest + (self.time.micros() - shortest) * factor);
        let mut kernel = match room {
            Some(_) => self.with_grid(blocks, time),
            None => Kernel::timed(0, time),
        };
        kernel.name = self.name.as_deref().map(Into::into);
        Kernel { class: self.class.clone(), ..kernel.real() }
    }

    pub(super) fn with_grid(&self, blocks: u64, time: Time) -> Kernel {
        Kernel::grid(0, blocks, self.threads, time)
            .with_registers(self.registers)
            .with_shared_memory(self.shared_memory)
    }
}
