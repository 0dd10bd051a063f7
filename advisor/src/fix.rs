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

pub(crate) use self::{edit::is_first_use, loader::is_loading_data, safety::Refusal};
use lanecast_model::{Error, ErrorSource, MOST_QUEUES, Profile, Schedule, Time, simulate};

use self::{merge::Joining, overlap::Moved};
use crate::{Order, Rewrite, unroll::unrolled};

impl Rewrite {
    /// Makes the `wanted` changes as [`explain`](crate::explain()) would, and says which were refused.
    ///
    /// The order in which they are given does not matter.
    pub fn apply_all(
        wanted: &[Self],
        schedule: &mut Schedule,
        profile: &mut Profile,
    ) -> Vec<String> {
        schedule.mark_sites();
        let (wanted, unrolled) = (BTreeSet::from_iter(wanted.iter().copied()), unrolled(schedule));
        let (after, refusals) = Setting::after(&wanted, &unrolled, profile);
        if refusals.len() < wanted.len() {
            (*schedule, *profile) = (after.schedule.into_owned(), after.profile.into_owned());
        }
        let in_words =
            |(rewrite, refusal)| format!("The rewrite `{rewrite}` is not made, as {refusal}.");
        refusals.into_iter().map(in_words).collect()
    }
}

/// A program on a machine.
pub(crate) struct Setting<'a> {
    pub(crate) schedule: Cow<'a, Schedule>,
    pub(crate) profile: Cow<'a, Profile>,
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
            && changed.is_traced()
        {
            let made = in_order
                .iter()
                .filter(|&rewrite| refusals.iter().all(|(refused, _)| refused != rewrite));
            changed.uncertainty.widen(
                ErrorSource::Total,
                [made.copied().map(deviation_of_real_change).fold(0.0, f64::max); 2],
            );
        }
        (setting, refusals)
    }

    /// The time after `rewrite`, whether or not that is safe.
    pub(crate) fn time_regardless(&self, rewrite: Rewrite) -> Option<Time> {
        Some(
            simulate(&changed(rewrite, &self.schedule, &self.profile).ok()?, &self.profile)
                .ok()?
                .total,
        )
    }

    fn make(&mut self, rewrite: Rewrite) -> Result<(), Refusal> {
        if let Some(profile) = changed_machine(rewrite, &self.profile) {
            self.profile = Cow::Owned(profile);
            return Ok(());
        }
        let change = |schedule: &Schedule| changed(rewrite, schedule, &self.profile);
        safety::check(rewrite, &self.schedule, change)?;
        let after = change(&self.schedule)?;
        if after == *self.schedule {
            return Err(Refusal::NothingToChange);
        }
        self.schedule = Cow::Owned(after);
        Ok(())
    }
}

/// How far a real program's time after `rewrite` lies from the simulated one, as the standard
/// deviation of its logarithm. Nobody makes exactly the simulated change.
fn deviation_of_real_change(rewrite: Rewrite) -> f64 {
    // Fixed shapes add kernels, and no loader is free.
    if matches!(rewrite, Rewrite::Graph | Rewrite::ReadyData) { 0.2 } else { 0.1 }
}

/// The schedule after `rewrite`, whether or not that is safe.
fn changed(rewrite: Rewrite, schedule: &Schedule, profile: &Profile) -> Result<Schedule, Error> {
    Ok(match rewrite {
        Rewrite::Pinned => pin::pin(schedule)?,
        Rewrite::Graph => graph::capture(schedule),
        Rewrite::Prefetch => overlap::move_copies(schedule, Moved::Inputs)?,
        Rewrite::Overlap => overlap::move_copies(schedule, Moved::InputsAndOutputs)?,
        Rewrite::MergeCopies => merge::join_copies(schedule, Joining::Merged),
        Rewrite::BatchCopies => merge::join_copies(schedule, Joining::Batched),
        Rewrite::OwnStream => streams::leave_default(schedule),
        Rewrite::DepthFirst => reorder::reorder(schedule, Order::Depth),
        Rewrite::BreadthFirst => reorder::reorder(schedule, Order::Breadth),
        Rewrite::DropSyncs => syncs::drop_needless(schedule)?,
        Rewrite::DeferReads => defer::defer(schedule)?,
        Rewrite::ReuseBuffers => reuse::keep_buffers(schedule)?,
        Rewrite::WarmUp => edit::without(schedule, is_first_use),
        Rewrite::ReadyData => edit::without(schedule, is_loading_data),
        Rewrite::CopyByKernel => by_kernel::replace_stuck(schedule, profile)?,
        Rewrite::WholeWaves => waves::make_whole(schedule, &profile.gpu),
        Rewrite::MoreQueues | Rewrite::OwnLinks | Rewrite::IndependentDirections => {
            schedule.clone()
        }
    })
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
