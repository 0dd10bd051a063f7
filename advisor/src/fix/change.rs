//! Finds the edit that each rewrite stands for.

use lanecast_model::{Error, MOST_QUEUES, Profile, Schedule};

use super::{
    blocks, by_kernel, defer,
    edit::{self, is_first_use},
    graph, loader,
    merge::{self, Joining},
    overlap::{self, Moved},
    pin, reorder, reuse,
    safety::{self, Refusal},
    streams, syncs,
    version::Version,
    waves,
};
use crate::{Order, Rewrite};

impl Rewrite {
    /// The version after it, if that is safe. It must be one that changes the program.
    pub(crate) fn made_of(
        self,
        before: &Version,
        profile: &Profile,
    ) -> Result<Version<'static>, Refusal> {
        safety::checked(self, before, |version| changed(self, version, profile))
    }
}

/// The schedule after `rewrite`, whether or not that is safe.
pub(super) fn changed(
    rewrite: Rewrite,
    schedule: &Version,
    profile: &Profile,
) -> Result<Schedule, Error> {
    Ok(match rewrite {
        Rewrite::Pinned => pin::pin(schedule)?,
        Rewrite::Graph => graph::capture(schedule),
        Rewrite::Prefetch => overlap::move_copies(schedule, Moved::Inputs)?,
        Rewrite::Overlap => overlap::move_copies(schedule, Moved::InputsAndOutputs)?,
        Rewrite::MergeCopies => merge::join_copies(schedule, Joining::Merged),
        Rewrite::BatchCopies => merge::join_copies(schedule, Joining::Batched),
        Rewrite::SplitBatches => blocks::split_batches(schedule),
        Rewrite::BlocksByKernel => blocks::gather(schedule, profile),
        Rewrite::OwnStream => streams::leave_default(schedule),
        Rewrite::DepthFirst => reorder::reorder(schedule, Order::Depth),
        Rewrite::BreadthFirst => reorder::reorder(schedule, Order::Breadth),
        Rewrite::DropSyncs => syncs::drop_needless(schedule)?,
        Rewrite::DeferReads => defer::defer(schedule)?,
        Rewrite::ReuseBuffers => reuse::keep_buffers(schedule)?,
        Rewrite::WarmUp => edit::without(Schedule::clone(schedule), is_first_use),
        Rewrite::ReadyData => loader::with_ready_batches(schedule),
        Rewrite::CopyByKernel => by_kernel::replace_stuck(schedule, profile)?,
        Rewrite::WholeWaves => waves::make_whole(schedule, &profile.gpu),
        Rewrite::MoreQueues | Rewrite::OwnLinks | Rewrite::IndependentDirections => {
            Schedule::clone(schedule)
        }
    })
}

/// None if it is so already.
pub(super) fn changed_machine(rewrite: Rewrite, profile: &Profile) -> Option<Profile> {
    let mut changed = profile.clone();
    if rewrite == Rewrite::MoreQueues {
        changed.queues.count = MOST_QUEUES;
    } else if rewrite == Rewrite::OwnLinks {
        changed.shared.clear();
    } else if rewrite == Rewrite::IndependentDirections {
        changed.link.read_requests = 0.0;
    }
    (changed != *profile).then_some(changed)
}
