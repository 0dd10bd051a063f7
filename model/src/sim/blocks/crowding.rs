//! Models how real kernels slow each other down.
//!
//! A block mostly waits, for memory or for its turn on the SM, and those waits grow with the number
//! of other blocks on the GPU. A kernel's given time includes what its own blocks do to each other.
//! So one that fills the GPU loses only the room that it gives up, while a small one beside it
//! runs several times slower than it did alone.

/// How much of a GPU a real kernel fills.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    pub(super) per_block: f64,
    /// While it has the GPU to itself.
    pub(super) alone: f64,
}

impl Fill {
    /// The factor on the time of the kernel's blocks, while real kernels together fill `total`.
    ///
    /// It is never below 1, since a block that is bound by its own SM gains nothing from idle ones.
    pub(super) fn slowdown(self, total: f64, crowding: f64) -> f64 {
        // Queues stay short until the load nears its limit.
        let block_time = |fill: f64| 1.0 + crowding * fill * fill;
        let if_taking_turns = total / self.alone;
        (block_time(total) / block_time(self.alone)).min(if_taking_turns).max(1.0)
    }
}
