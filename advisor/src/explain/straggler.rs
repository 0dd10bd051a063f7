//! Finds the ranks that the others wait for, and why they are late.
//!
//! The saving is that of a job in which the late ranks spend no more on anything than a usual rank does.

mod effort;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use lanecast_model::{Profile, Schedule, Time, Timeline, list_of_ranks, simulate};

use self::effort::{Effort, Efforts};
use super::{
    detectors::Evidence,
    finding::{Finding, FindingKind},
    path::CriticalPath,
    ranks::rank_of_gpu,
};

/// A rank that is late by this share as much as the latest is late too.
const ALSO_LATE: f64 = 0.25;
/// A second cause is named if it has this share of the first one's time.
const ALSO_A_CAUSE: f64 = 0.25;

/// A finding that is yet to be priced.
pub(super) struct Straggler {
    finding: Finding,
    efforts: Efforts,
}

impl Straggler {
    pub(super) fn of(
        evidence: &Evidence,
        schedule: &Schedule,
        timeline: &Timeline,
        path: &CriticalPath,
    ) -> Option<Self> {
        let lateness = lateness(schedule, timeline);
        let &(_, most) = lateness.first().filter(|(_, time)| *time > Time::ZERO)?;
        let late = lateness
            .iter()
            .take(lateness.len() / 2)
            .filter(|(_, time)| *time >= most.scaled(ALSO_LATE));
        let ranks = Vec::from_iter(late.map(|&(rank, _)| rank));
        let efforts = Efforts::of(schedule, timeline, &ranks);

        let causes = efforts.causes(schedule, timeline, path);
        let (main, &first) = (causes.first()?, ranks.first()?);
        let named =
            causes.iter().filter(|cause| cause.held_up >= main.held_up.scaled(ALSO_A_CAUSE));
        let reasons = Vec::from_iter(named.clone().map(|cause| cause.to_string()));
        let changes = BTreeSet::from_iter(
            named.map(|cause| (cause.effort != main.effort, change(cause.effort))),
        );
        let others = Vec::from_iter(BTreeSet::from_iter(ranks[1..].iter().copied()));
        let also = (ranks.len() > 1).then(|| format!(" Late too: {}.", list_of_ranks(&others)));
        let cause = format!(
            "The others wait for rank {first}, which comes to its collectives {most} after a usual rank in all. {}{}",
            reasons.join(" "),
            also.unwrap_or_default()
        );
        let change = Vec::from_iter(changes.into_iter().map(|(_, change)| change)).join(" ");
        let finding = evidence.finding(FindingKind::Straggler, &main.sites, cause, change);
        Some(Self { finding: Finding { ranks, ..finding }, efforts })
    }

    /// `total` is the time of `schedule` as it is.
    pub(super) fn priced(
        self,
        schedule: &Schedule,
        profile: &Profile,
        total: Time,
    ) -> Option<Finding> {
        let after = simulate(&self.efforts.levelled(schedule), profile).ok()?.total;
        Some(Finding { saving: total - after, ..self.finding })
    }
}

/// For each rank that meets others, by how much it arrives after the middle one in all. The latest come first.
fn lateness(schedule: &Schedule, timeline: &Timeline) -> Vec<(u32, Time)> {
    let mut by_rank: BTreeMap<u32, Time> = BTreeMap::new();
    for meeting in timeline.meetings.iter().filter(|meeting| meeting.spans.len() > 1) {
        let mut arrivals = Vec::from_iter(meeting.spans.iter().map(|&span| &timeline.spans[span]));
        arrivals.sort_by_key(|span| span.start);
        let usual = arrivals[(arrivals.len() - 1) / 2].start;
        for span in arrivals {
            *by_rank.entry(rank_of_gpu(schedule, span.device)).or_default() +=
                timeline.skips.weigh(usual..span.start);
        }
    }
    let mut lateness = Vec::from_iter(by_rank);
    lateness.sort_by_key(|&(_, time)| Reverse(time));
    lateness
}

fn change(effort: Effort) -> &'static str {
    match effort {
        Effort::LateStart => {
            "Record several steps, which shows what that rank does between them, such as logging or saving. If it is late only in the first, its profiler started late: choose a later one with --step."
        }
        Effort::Loading => {
            "Give every rank's loader enough workers and cores, and share the costly samples out evenly."
        }
        Effort::HostWork => {
            "Move work that only that rank does, such as logging or saving, out of the step or into another thread. If all ranks run the same code, give each process cores of its own, next to its GPU."
        }
        Effort::Allocation => {
            "That rank may be short of memory, so that its allocator frees and allocates again. Share the memory out evenly, or lower the peak."
        }
        Effort::Kernels => {
            "Share the work out evenly, as by batching samples of like length. If the work is the same, check that GPU's clock with `nvidia-smi -q -d PERFORMANCE`, and that nothing else runs on it."
        }
        Effort::Copies => {
            "Share the copies out evenly, and check that the rank's memory is pinned as the others' is."
        }
        Effort::Unexplained => {
            "Look at that rank alone with --rank, and check that no other process uses its GPU."
        }
    }
}
