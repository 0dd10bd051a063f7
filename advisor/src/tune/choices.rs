//! A plan chooses an order of issue and a kind of host memory.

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
    }
}
