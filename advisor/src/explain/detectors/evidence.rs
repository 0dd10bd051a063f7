//! A detector looks at the evidence of a run, and makes proposals.

use crate::{Rewrite, explain::finding::FindingKind, fix::Version};
use lanecast_model::{Framework, Op, Profile, Reason, Schedule, Site, Span, Timeline, ops_by_site};
use std::collections::BTreeSet;

/// What a detector sees.
pub(crate) struct Evidence<'a> {
    pub(super) schedule: &'a Version<'a>,
    /// As the user has it, with its loops and before any fix.
    pub(super) written: &'a Schedule,
    pub(super) profile: &'a Profile,
    pub(super) timeline: &'a Timeline,
    pub(super) framework: Framework,
    /// By site.
    pub(super) ops: Vec<&'a Op>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn new(
        schedule: &'a Version<'a>,
        written: &'a Schedule,
        profile: &'a Profile,
        timeline: &'a Timeline,
    ) -> Self {
        let (framework, ops) = (schedule.framework(), ops_by_site(schedule));
        Self { schedule, written, profile, timeline, framework, ops }
    }

    pub(super) fn sites_where(&self, applies: impl Fn(&Op) -> bool) -> BTreeSet<Site> {
        self.schedule.walk().filter(|(_, op)| applies(op)).map(|(site, _)| site).collect()
    }

    /// Each span that last waited for one of `reasons`, with the span that it waited for.
    pub(super) fn waits(&self, reasons: &[Reason]) -> impl Iterator<Item = (&'a Span, &'a Span)> {
        let spans = &self.timeline.spans;
        spans.iter().filter_map(move |span| {
            Some((span, &spans[span.waited.filter(|wait| reasons.contains(&wait.reason))?.span]))
        })
    }
}

pub(super) struct Proposal {
    pub(super) kind: FindingKind,
    pub(super) sites: BTreeSet<Site>,
    pub(super) cause: String,
    /// In CUDA's terms.
    pub(super) change: String,
    /// What follows the change in any framework.
    pub(super) aside: Option<String>,
    pub(super) fix: Rewrite,
}
