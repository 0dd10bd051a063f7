//! Every change to a schedule must pass this one check.
//!
//! It adds no race, and the host's work still comes after all that the host had waited for.

use std::collections::{BTreeSet, HashMap};

use lanecast_model::{DeviceOp, Error, Op, Schedule, Site};

use super::{
    defer,
    host_view::{HostView, is_of_interest, refilled},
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

/// Makes `rewrite` on the first turns of `schedule`, and compares the order before and after.
pub(super) fn check(
    rewrite: Rewrite,
    schedule: &Schedule,
    change: impl Fn(&Schedule) -> Result<Schedule, Error>,
) -> Result<(), Refusal> {
    let refilled = refilled(schedule);
    let is_at_stake = |work: &DeviceOp| is_of_interest(work, &refilled) || work.names_buffers();
    if !schedule.written_ops().filter_map(Op::work).any(is_at_stake) {
        return Ok(());
    }
    let mut before = first_turns(schedule)?.into_owned();
    before.mark_sites();
    let after = change(&before)?;
    if after == before {
        return Ok(());
    }
    let former_sites = after.written_ops().map(|op| op.former_site).collect();
    let trial = Trial { before: &before, after: &after, former_sites };
    trial.adds_no_race()?;
    // This one tells the user to read later, and to check that the program can.
    let unread =
        if rewrite == Rewrite::DeferReads { defer::unread(&before) } else { BTreeSet::new() };
    trial.keeps_the_hosts_order(&refilled, &unread)
}

struct Trial<'a> {
    before: &'a Schedule,
    after: &'a Schedule,
    former_sites: Vec<Option<Site>>,
}

impl Trial<'_> {
    fn adds_no_race(&self) -> Result<(), Refusal> {
        let racing = races::find(self.after)?;
        let Some(first) = racing.keys().next() else { return Ok(()) };
        let known = races::find(self.before)?;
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
        let before = HostView::of_whole(self.before, refilled, unread)?;
        let was_unread = |site: &Site| {
            self.former_sites[site.index()].is_some_and(|former| unread.contains(&former))
        };
        let unread = self.after.walk().map(|(site, _)| site).filter(was_unread).collect();
        let after = HostView::of_whole(self.after, refilled, &unread)?;
        // An unrolled loop has several sites for one.
        let mut runs: HashMap<Option<Site>, Vec<u64>> = HashMap::new();
        for (site, available) in after.available {
            runs.entry(self.former_sites[site.index()]).or_default().extend(available);
        }
        for (site, had) in before.available {
            let mut has = runs.remove(&Some(site)).unwrap_or_default();
            has.sort_unstable();
            if has.iter().zip(had).any(|(&has, had)| has < had) {
                return Err(Refusal::HostRunsAhead);
            }
        }
        Ok(())
    }
}
