//! A version is a program at one step of its rewriting, with what has been worked out about its order.
//!
//! Detectors, rewrites and the safety check all ask the same questions, and each answer takes a pass with
//! vector clocks.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::{Arc, Mutex, OnceLock},
};

use lanecast_model::{Error, Schedule, Site};

use super::host_view::{HostView, refilled};
use crate::{
    first_turns::first_turns,
    races::{self, Races},
};

/// The buffers that the host refills, and the results that it does not read.
type Assumptions = (Vec<String>, BTreeSet<Site>);
type Answer<T> = OnceLock<Result<Arc<T>, Error>>;

pub(crate) struct Version<'a> {
    /// Each operation is marked with its own site, so that a changed copy shows where its operations were.
    schedule: Cow<'a, Schedule>,
    /// By site, where each stands in the program as it is written, unless this is that program.
    written: Option<Vec<Option<Site>>>,
    views: Mutex<BTreeMap<Assumptions, Arc<Answer<HostView>>>>,
    races: Answer<Races>,
}

impl Deref for Version<'_> {
    type Target = Schedule;

    fn deref(&self) -> &Schedule {
        &self.schedule
    }
}

impl<'a> Version<'a> {
    /// The program as it is written. It is copied unless its sites are marked.
    pub(crate) fn of(mut schedule: Cow<'a, Schedule>) -> Self {
        if schedule.walk().any(|(site, op)| op.former_site != Some(site)) {
            schedule.to_mut().mark_sites();
        }
        Self { schedule, written: None, views: Mutex::default(), races: OnceLock::new() }
    }

    /// The version of a `changed` copy of this one, and by site, where its operations were in this one.
    pub(super) fn next(&self, changed: Schedule) -> (Version<'static>, Vec<Option<Site>>) {
        let former = Vec::from_iter(changed.written_ops().map(|op| op.former_site));
        let written = former.iter().map(|&site| self.written_site(site?)).collect();
        (Version { written: Some(written), ..Version::of(Cow::Owned(changed)) }, former)
    }

    /// None for an operation that a fix has made.
    pub(crate) fn written_site(&self, site: Site) -> Option<Site> {
        self.written.as_ref().map_or(Some(site), |written| written[site.index()])
    }

    pub(super) fn into_schedule(self) -> Schedule {
        self.schedule.into_owned()
    }

    /// From the first turns of long loops. The host does not look at the results of `unread`.
    pub(super) fn host_view(&self, unread: &BTreeSet<Site>) -> Result<Arc<HostView>, Error> {
        match first_turns(self)? {
            Cow::Borrowed(_) => self.view_of_all_turns(&refilled(self), unread),
            Cow::Owned(cut) => Ok(HostView::of(&cut, &refilled(self), unread)?.into()),
        }
    }

    pub(super) fn view_of_all_turns(
        &self,
        refilled: &BTreeSet<&str>,
        unread: &BTreeSet<Site>,
    ) -> Result<Arc<HostView>, Error> {
        let assumptions = (refilled.iter().map(|&name| name.into()).collect(), unread.clone());
        let view = self
            .views
            .lock()
            .expect("nothing panics while it holds the lock")
            .entry(assumptions)
            .or_default()
            .clone();
        view.get_or_init(|| Ok(HostView::of(self, refilled, unread)?.into())).clone()
    }

    /// In all the turns of its loops.
    pub(super) fn races(&self) -> Result<Arc<Races>, Error> {
        self.races.get_or_init(|| Ok(races::find(self)?.into())).clone()
    }
}
