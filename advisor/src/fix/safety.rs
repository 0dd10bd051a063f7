//! Every change to a schedule must pass this one check.
//!
//! It adds no race, and the host's work still comes after all that the host had waited for.

use std::{borrow::Cow, collections::BTreeSet};

use lanecast_model::{DeviceOp, Error, Op, Schedule, Site};

use super::{
    defer,
    host_view::{is_of_interest, refilled},
    version::Version,
};
use crate::{
    Rewrite,
    first_turns::first_turns,
    races::{self, MOST_RACING},
};

/// Why a fix is not made.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it finds nothing to change")]
    NothingToChange,
    #[error("it would add a race on the buffer `{0}`")]
    AddsRace(String),
    #[error("the program has too many races to tell whether it adds one")]
    TooManyRaces,
    #[error("the host would do its own work before data that it waits for is ready")]
    HostRunsAhead,
    #[error("the program would need {0}")]
    DoesNotFit(String),
    #[error("the changed program cannot run: {0}")]
    Invalid(#[from] Error),
}

/// The version after `rewrite`, if its order is safe beside that `before`. Of long loops, the first turns are compared.
pub(super) fn checked(
    rewrite: Rewrite,
    before: &Version,
    change: impl Fn(&Version) -> Result<Schedule, Error>,
) -> Result<Version<'static>, Refusal> {
    let refilled = refilled(before);
    let is_at_stake = |work: &DeviceOp| is_of_interest(work, &refilled) || work.names_buffers();
    let needs_check = before.written_ops().filter_map(Op::work).any(is_at_stake);
    let made_of = |before: &Version, needs_check: bool| {
        let changed = change(before)?;
        if changed == **before {
            return Err(Refusal::NothingToChange);
        }
        let (after, former_sites) = before.next(changed);
        if needs_check {
            Trial { before, after: &after, former_sites }.check(rewrite, &refilled)?;
        }
        Ok(after)
    };
    match needs_check.then(|| first_turns(before)).transpose()? {
        Some(Cow::Owned(cut)) => match made_of(&Version::of(Cow::Owned(cut)), true) {
            Ok(_) | Err(Refusal::NothingToChange) => made_of(before, false),
            refusal => refusal,
        },
        Some(Cow::Borrowed(_)) | None => made_of(before, needs_check),
    }
}

struct Trial<'a> {
    before: &'a Version<'a>,
    after: &'a Version<'a>,
    former_sites: Vec<Option<Site>>,
}

impl Trial<'_> {
    fn check(&self, rewrite: Rewrite, refilled: &BTreeSet<&str>) -> Result<(), Refusal> {
        self.adds_no_race()?;
        // This one tells the user to read later, and to check that the program can.
        let unread = if rewrite == Rewrite::DeferReads {
            defer::unread(self.before)
        } else {
            BTreeSet::new()
        };
        self.keeps_the_hosts_order(refilled, &unread)
    }

    fn adds_no_race(&self) -> Result<(), Refusal> {
        let racing = self.after.races()?;
        let Some(first) = racing.keys().next() else { return Ok(()) };
        let known = self.before.races()?;
        if known.is_empty() {
            return Err(Refusal::AddsRace(first.clone()));
        }
        if [racing, known].iter().any(|races| races.values().flatten().count() > MOST_RACING) {
            return Err(Refusal::TooManyRaces);
        }
        let known = races::pairs(self.before)?;
        for (pair, buffer) in races::pairs(self.after)? {
            let [first, second] = pair.map(|site| self.former_sites[site.index()]);
            if !first.zip(second).is_some_and(|pair| known.contains_key(&<[Site; 2]>::from(pair))) {
                return Err(Refusal::AddsRace(buffer));
            }
        }
        Ok(())
    }

    fn keeps_the_hosts_order(
        &self,
        refilled: &BTreeSet<&str>,
        unread: &BTreeSet<Site>,
    ) -> Result<(), Refusal> {
        let before = self.before.view_of_all_turns(refilled, unread)?;
        let was_unread = |site: &Site| {
            self.former_sites[site.index()].is_some_and(|former| unread.contains(&former))
        };
        let unread = self.after.walk().map(|(site, _)| site).filter(was_unread).collect();
        let after = self.after.view_of_all_turns(refilled, &unread)?;
        // An unrolled loop has several sites for one.
        let formerly =
            |&(site, bytes): &(Site, u64)| Some((self.former_sites[site.index()]?, bytes));
        let mut after = Vec::from_iter(after.available.iter().filter_map(formerly));
        after.sort();
        let mut later = &after[..];
        for had in before.available.chunk_by(|a, b| a.0 == b.0) {
            later = &later[later.iter().take_while(|has| has.0 < had[0].0).count()..];
            if later.iter().zip(had).any(|(has, had)| has < had) {
                return Err(Refusal::HostRunsAhead);
            }
        }
        Ok(())
    }
}
