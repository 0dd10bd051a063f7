//! A plan chooses an order of issue and a kind of host memory, to suit how the job's function waits.

use lanecast_model::keywords;

keywords! {
    /// The order in which the host issues a pipeline's calls.
    pub enum Order as "order" {
        /// Copy, kernel and copy for one chunk, and then the next.
        Depth,
        /// For one chunk on each stream: the input copies, then the kernels, then the output copies.
        Breadth,
        /// One stream for each stage, tied by events to a ring of buffers.
        Stages,
        /// As `stages`, but each chunk's kernels are issued after the next one's input and before the
        /// last one's output. So a function that waits for the GPU holds up neither.
        Skewed,
    }
}

impl Order {
    pub(super) fn has_stage_streams(self) -> bool {
        matches!(self, Self::Stages | Self::Skewed)
    }

    /// By how many chunks each stage is issued behind the one before it.
    pub(super) fn skew(self) -> u64 {
        u64::from(self == Self::Skewed)
    }
}

keywords! {
    /// How the data gets between the host and the GPU.
    pub enum Buffering as "memory" {
        /// Copies from and to data that is all pinned.
        Pinned,
        /// Copies from and to ordinary memory, which the driver stages.
        Pageable,
        /// The program itself moves ordinary memory through a few pinned buffers.
        Staged,
        /// No copies: the kernel reads and writes pinned host memory.
        ZeroCopy,
        /// Ordinary memory is pinned where it lies, for as long as the plan is in use.
        Registered,
    }
}

impl Buffering {
    /// Whether ordinary memory stays as it is, so that the driver or the program has to stage it.
    pub(super) fn leaves_data_unpinned(self) -> bool {
        match self {
            Self::Pageable | Self::Staged => true,
            Self::Pinned | Self::Registered | Self::ZeroCopy => false,
        }
    }
}

keywords! {
    /// What the job's function waits for, before it returns.
    pub enum Wait as "wait" {
        /// Its own stream.
        Stream,
        /// All of its GPU's work, as `cudaFree` does.
        Device,
    }
}
