//! Makes sets of rewrites of one program. They are made in a fixed order, so sets that begin alike share
//! those steps.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
};

use lanecast_model::{ErrorSource, Profile, Schedule, Time, simulate};

use super::{
    change::{changed, changed_machine},
    loader,
    safety::Refusal,
    version::Version,
};
use crate::{Rewrite, unroll::unrolled};

/// The versions that are kept for later have at most this many operations together, or else are the last two.
const OPS_KEPT: usize = 4_000_000;

/// A program on a machine, after some rewrites.
pub(crate) struct Setting<'a> {
    pub(crate) version: Arc<Version<'a>>,
    pub(crate) profile: Cow<'a, Profile>,
    /// In the order in which they were made.
    made: Vec<Rewrite>,
}

pub(crate) struct Rewriter<'a> {
    /// With its loops written out.
    pub(crate) unchanged: Arc<Version<'a>>,
    /// What the first rewrite is made of.
    start: Arc<Version<'a>>,
    profile: &'a Profile,
    most_kept: usize,
    known: Mutex<Known<'a>>,
}

/// By the rewrites that lead to it.
#[derive(Default)]
struct Known<'a> {
    /// The last to be used comes last.
    versions: VecDeque<(Vec<Rewrite>, Arc<Version<'a>>)>,
    refusals: HashMap<Vec<Rewrite>, Refusal>,
}

impl<'a> Rewriter<'a> {
    pub(crate) fn of(written: &Arc<Version<'a>>, profile: &'a Profile) -> Self {
        let after = |version: &Arc<Version<'a>>, changed: Option<Schedule>| {
            changed.map_or_else(|| version.clone(), |changed| Arc::new(version.next(changed).0))
        };
        let unchanged = after(written, unrolled(written));
        // If it cannot run, the simulation that follows says why.
        let start = after(&unchanged, loader::with_workers(&unchanged, profile).ok().flatten());
        let most_kept = (OPS_KEPT / unchanged.walk().count().max(1)).max(2);
        Self { unchanged, start, profile, most_kept, known: Mutex::default() }
    }

    /// With those of the `wanted` rewrites that can be made, and the reasons against the others.
    pub(crate) fn after(
        &self,
        wanted: &BTreeSet<Rewrite>,
    ) -> (Setting<'a>, Vec<(Rewrite, Refusal)>) {
        let mut in_order = Vec::from_iter(wanted.iter().copied());
        in_order.sort_by_key(|rewrite| rewrite.stage());
        let mut setting = Setting {
            version: self.start.clone(),
            profile: Cow::Borrowed(self.profile),
            made: Vec::new(),
        };
        // The longest beginning that is kept spares those before it.
        let mut beginnings = (1..=in_order.len()).rev().map(|length| &in_order[..length]);
        if let Some((made, version)) =
            beginnings.find_map(|made| Some((made, self.known().version(made)?)))
        {
            (setting.made, setting.version) = (made.into(), version);
        }
        let mut refusals = Vec::new();
        for &rewrite in &in_order[setting.made.len()..] {
            match self.make(rewrite, &mut setting) {
                Ok(()) => setting.made.push(rewrite),
                Err(refusal) => refusals.push((rewrite, refusal)),
            }
        }
        if setting.made.is_empty() {
            setting.version = self.unchanged.clone();
        }
        (setting, refusals)
    }

    pub(crate) fn forget(&self) {
        self.known().make_room(0);
    }

    fn make(&self, rewrite: Rewrite, setting: &mut Setting<'a>) -> Result<(), Refusal> {
        if rewrite.changes_machine() {
            setting.profile = Cow::Owned(
                changed_machine(rewrite, &setting.profile).ok_or(Refusal::NothingToChange)?,
            );
            return Ok(());
        }
        let made = [&setting.made[..], &[rewrite]].concat();
        if let Some(refusal) = self.known().refusals.get(&made) {
            return Err(refusal.clone());
        }
        let kept = self.known().version(&made);
        setting.version = match kept {
            Some(version) => version,
            None => self.make_anew(rewrite, &setting.version, made)?,
        };
        Ok(())
    }

    fn make_anew(
        &self,
        rewrite: Rewrite,
        before: &Version,
        made: Vec<Rewrite>,
    ) -> Result<Arc<Version<'a>>, Refusal> {
        self.known().make_room(self.most_kept - 1);
        let after = rewrite.made_of(before, self.profile).map(Arc::new);
        match &after {
            Ok(version) => self.known().versions.push_back((made, version.clone())),
            Err(refusal) => _ = self.known().refusals.insert(made, refusal.clone()),
        }
        after
    }

    fn known(&self) -> MutexGuard<'_, Known<'a>> {
        self.known.lock().expect("nothing panics while it holds the lock")
    }
}

impl<'a> Known<'a> {
    fn version(&mut self, made: &[Rewrite]) -> Option<Arc<Version<'a>>> {
        let place = self.versions.iter().position(|(own, _)| own == made)?;
        let used = self.versions.remove(place)?;
        Some(self.versions.push_back_mut(used).1.clone())
    }

    fn make_room(&mut self, left: usize) {
        self.versions.drain(..self.versions.len().saturating_sub(left));
    }
}

impl Setting<'_> {
    /// The time after `rewrite`, whether or not that is safe.
    pub(crate) fn time_regardless(&self, rewrite: Rewrite) -> Option<Time> {
        Some(
            simulate(&changed(rewrite, &self.version, &self.profile).ok()?, &self.profile)
                .ok()?
                .total,
        )
    }

    /// A trace is less certain after a rewrite, as nobody makes exactly the simulated change.
    pub(crate) fn into_parts(self) -> (Schedule, Profile) {
        let mut schedule = Arc::try_unwrap(self.version)
            .map_or_else(|shared| Schedule::clone(&shared), Version::into_schedule);
        let deviations = self
            .made
            .into_iter()
            .filter(|rewrite| !rewrite.changes_machine())
            .map(deviation_of_real_change);
        if let Some(deviation) = deviations.reduce(f64::max).filter(|_| schedule.is_traced()) {
            schedule.uncertainty.widen(ErrorSource::Total, [deviation; 2]);
        }
        (schedule, self.profile.into_owned())
    }
}

/// How far a real program's time after `rewrite` lies from the simulated one, as the standard
/// deviation of its logarithm.
fn deviation_of_real_change(rewrite: Rewrite) -> f64 {
    // Fixed shapes add kernels, and no loader is free.
    if matches!(rewrite, Rewrite::Graph | Rewrite::ReadyData) { 0.2 } else { 0.1 }
}
