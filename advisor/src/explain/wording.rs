//! Says a change in the terms of the user's framework, and what to check before making it.

mod jax;
mod outcome;
mod owned_loop;
mod pytorch;

use lanecast_model::{Framework, Op, Schedule};

pub(super) use self::outcome::{SAME_BATCHES, Wording};
use crate::Rewrite;

impl Wording {
    /// `concerned` are the operations of `schedule` that the change is about.
    pub(super) fn of(
        rewrite: Rewrite,
        framework: Framework,
        concerned: &[&Op],
        schedule: &Schedule,
    ) -> Self {
        match framework {
            Framework::Cuda => Self::Same,
            Framework::PyTorch => match schedule.source.and_then(|source| source.loop_owner) {
                Some(owner) => owned_loop::wording(owner, rewrite, concerned, schedule),
                None => pytorch::wording(rewrite, concerned, schedule),
            },
            Framework::Jax => jax::wording(rewrite),
        }
    }
}

/// What must hold for `rewrite` to keep the results, and only declared buffers could show.
pub(super) fn to_check(rewrite: Rewrite) -> Option<&'static str> {
    Some(match rewrite {
        Rewrite::Pinned => {
            "An asynchronous copy uses pinned memory after its call returns. Check that the host neither refills a source nor reads a result until it has waited for that copy."
        }
        Rewrite::Prefetch | Rewrite::Overlap => {
            "Check that no input is made from an earlier step's result, that nothing changes a source while it is copied, and that the GPU has room for the second buffers."
        }
        Rewrite::Graph => {
            "Check that every step has the same shapes and branches, and that nothing inside it reads a value back. A graph replays only the GPU's work, and none of the host's."
        }
        Rewrite::DeferReads => {
            "Check that nothing needs the value sooner: no branch, no next input and no print. Check too that the host does not rely on the wait to refill a pinned source. If it does, the wait must stay."
        }
        Rewrite::DropSyncs => {
            "Check that the wait protects nothing: a pinned source that the host refills, mapped memory that it reads, a timer, or work in another stream."
        }
        Rewrite::ReuseBuffers => {
            "Freeing waits for the GPU. Check that nothing relied on that, and that all the buffers fit in memory at once."
        }
        Rewrite::OwnStream | Rewrite::DepthFirst | Rewrite::BreadthFirst => {
            "Check that no stream uses another's data without waiting for an event."
        }
        Rewrite::MergeCopies | Rewrite::BatchCopies => {
            "Check that no two of the copies overlap, and that the host does not reuse a source between them."
        }
        Rewrite::BlocksByKernel => {
            "The kernel uses the table and the host's memory when it runs, and takes the blocks in any order. Check that no two blocks overlap, and that the host changes neither the table nor a source, and reads no result, until it has waited for that kernel."
        }
        Rewrite::CopyByKernel => {
            "The kernel uses the host's memory when it runs. Check that the host neither refills a source nor reads a result until it has waited for that kernel."
        }
        Rewrite::WarmUp
        | Rewrite::SplitBatches
        | Rewrite::ReadyData
        | Rewrite::WholeWaves
        | Rewrite::MoreQueues
        | Rewrite::OwnLinks
        | Rewrite::IndependentDirections => return None,
    })
}
