//! Makes rewrites, or refuses them with a reason.

pub(crate) mod by_kernel;
pub(crate) mod defer;
mod edit;
pub(crate) mod graph;
mod host_view;
pub(crate) mod loader;
pub(crate) mod merge;
mod overlap;
mod pin;
mod reorder;
mod reuse;
mod safety;
mod streams;
pub(crate) mod syncs;
pub(crate) mod waves;

use std::{borrow::Cow, collections::BTreeSet};

pub(crate) use self::{edit::is_first_use, loader::is_loading_data};
use lanecast_model::{Error, Profile, Schedule, internal::MOST_QUEUES};

use self::{merge::Joining, overlap::Moved};
use crate::{Order, Rewrite};

/// A program on a machine.
pub(crate) struct Setting<'a> {
    pub(crate) schedule: Cow<'a, Schedule>,
    pub(crate) profile: Cow<'a, Profile>,
}

/// Why a fix is not made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it finds nothing to change")]
    NothingToChange,
    #[error("it would add a race on the buffer `{0}`")]
    AddsRace(String),
    #[error("the program has too many races to tell whether it adds one")]
    TooManyRaces,
    #[error("the host would do its own work before data that it waits for is ready")]
    HostRunsAhead,
    #[error("the changed program cannot run: {0}")]
    Invalid(#[from] Error),
}

impl<'a> Setting<'a> {
    /// With those of the `wanted` rewrites that can be made, and the reasons against the others.
    pub(crate) fn after(
        wanted: &BTreeSet<Rewrite>,
        schedule: &'a Schedule,
        profile: &'a Profile,
    ) -> (Self, Vec<(Rewrite, Refusal)>) {
        let mut in_order = Vec::from_iter(wanted.iter().copied());
        in_order.sort_by_key(|rewrite| rewrite.stage());
        let unchanged =
            || Self { schedule: Cow::Borrowed(schedule), profile: Cow::Borrowed(profile) };
        let mut setting = unchanged();
        // If it cannot run, the simulation that follows says why.
        if let Ok(Some(with_workers)) = loader::with_workers(schedule, profile) {
            setting.schedule = Cow::Owned(with_workers);
        }
        let refused = |rewrite| Some((rewrite, setting.make(rewrite).err()?));
        let refusals: Vec<_> = in_order.iter().copied().filter_map(refused).collect();
        if refusals.len() == in_order.len() {
            return (unchanged(), refusals);
        }
        if let Cow::Owned(changed) = &mut setting.schedule
            && changed.recorded_on.is_some()
        {
            let made = in_order
                .iter()
                .filter(|&rewrite| refusals.iter().all(|(refused, _)| refused != rewrite));
            changed
                .uncertainty
                .widen(made.copied().map(doubt_in_real_programs).fold(0.0, f64::max));
        }
        (setting, refusals)
    }

    fn make(&mut self, rewrite: Rewrite) -> Result<(), Refusal> {
        if let Some(profile) = changed_machine(rewrite, &self.profile) {
            self.profile = Cow::Owned(profile);
            return Ok(());
        }
        safety::check(rewrite, &self.schedule, &self.profile)?;
        let after = changed(rewrite, &self.schedule, Some(&self.profile))?;
        let after =
            after.filter(|after| *after != *self.schedule).ok_or(Refusal::NothingToChange)?;
        self.schedule = Cow::Owned(after);
        Ok(())
    }
}

/// How far a real program's time after `rewrite` lies from the simulated one, as the standard
/// deviation of its logarithm. Nobody makes exactly the simulated change.
fn doubt_in_real_programs(rewrite: Rewrite) -> f64 {
    // Fixed shapes add kernels, and no loader is free.
    if matches!(rewrite, Rewrite::Graph | Rewrite::ReadyData) { 0.2 } else { 0.1 }
}

/// None if `rewrite` is of the machine, or needs a `profile` and has none.
pub(crate) fn changed(
    rewrite: Rewrite,
    schedule: &Schedule,
    profile: Option<&Profile>,
) -> Result<Option<Schedule>, Error> {
    Ok(Some(match (rewrite, profile) {
        (Rewrite::Pinned, _) => pin::pin(schedule)?,
        (Rewrite::Graph, _) => graph::capture(schedule),
        (Rewrite::Prefetch, _) => overlap::move_copies(schedule, Moved::Inputs)?,
        (Rewrite::Overlap, _) => overlap::move_copies(schedule, Moved::InputsAndOutputs)?,
        (Rewrite::MergeCopies, _) => merge::join_copies(schedule, Joining::Merged),
        (Rewrite::BatchCopies, _) => merge::join_copies(schedule, Joining::Batched),
        (Rewrite::OwnStream, _) => streams::leave_default(schedule),
        (Rewrite::DepthFirst, _) => reorder::reorder(schedule, Order::Depth),
        (Rewrite::BreadthFirst, _) => reorder::reorder(schedule, Order::Breadth),
        (Rewrite::DropSyncs, _) => syncs::drop_needless(schedule)?,
        (Rewrite::DeferReads, _) => defer::defer(schedule)?,
        (Rewrite::ReuseBuffers, _) => reuse::keep_buffers(schedule)?,
        (Rewrite::WarmUp, _) => edit::without(schedule, is_first_use),
        (Rewrite::ReadyData, _) => edit::without(schedule, is_loading_data),
        (Rewrite::CopyByKernel, Some(profile)) => by_kernel::replace_stuck(schedule, profile)?,
        (Rewrite::WholeWaves, Some(profile)) => waves::make_whole(schedule, &profile.gpu),
        (Rewrite::CopyByKernel | Rewrite::WholeWaves, None)
        | (Rewrite::MoreQueues | Rewrite::OwnLinks | Rewrite::IndependentDirections, _) => {
            return Ok(None);
        }
    }))
}

fn changed_machine(rewrite: Rewrite, profile: &Profile) -> Option<Profile> {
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
