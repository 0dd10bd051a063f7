//! Finds which collectives of different ranks met.
//!
//! The [`series`] that [pair](super::pairing) with each other make a *circle*, which the ranks join one by one.

use std::{collections::BTreeMap, mem, ops::Range, sync::Arc};

use lanecast_model::CollectiveKind;

use super::{
    members::Member,
    pairing::{Bond, Pairing, Run, TOGETHER, best_shift, pair},
    series::{self, Series, first_end},
};
use crate::recording::Group;

/// Fewer ends can agree by chance, under some difference of the clocks.
const ENOUGH_ENDS: usize = 3;
/// The clocks of a cluster are kept within this many nanoseconds.
const USUAL_SHIFT: i64 = 50_000_000;

#[derive(Default)]
pub(crate) struct Meetings {
    pub(crate) circles: Vec<Circle>,
    pub(crate) all: Vec<Meeting>,
    evidence: Evidence,
}

/// What shows that two series are of the same collectives.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Evidence {
    #[default]
    EndsAgree,
    /// On a slow network the ends lie far apart. It is enough then that each ran beside its like, in order.
    OrderAgrees {
        /// A series without a group may have its partners among those.
        are_ranks_missing: bool,
    },
}

pub(crate) struct Circle {
    pub(crate) group: Option<Arc<Group>>,
    pub(crate) kind: Option<CollectiveKind>,
    /// By member, the time from which its trace shows the stream of these collectives.
    pub(crate) members: BTreeMap<usize, i64>,
    /// Of its meetings, in the order of their ends.
    runs: Vec<Run>,
}

/// One collective. A part that met nobody has one to itself.
pub(crate) struct Meeting {
    pub(crate) circle: usize,
    /// From the last arrival to the end of the member that was matched first.
    pub(crate) time: Range<i64>,
    last_end: i64,
    pub(crate) parts: Vec<Part>,
}

#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) member: usize,
    /// Its place among the collectives of that member's recording.
    pub(crate) index: usize,
    pub(crate) length: i64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    /// What is to be added to it.
    pub(super) shift: i64,
    /// The member whose clock it then agrees with.
    pub(super) set_by: usize,
}

impl Meeting {
    /// The time of its last member to arrive.
    pub(crate) fn shortest(&self) -> i64 {
        self.parts.iter().map(|part| part.length).min().unwrap_or(0)
    }

    /// How much longer than that its last member to end took, if the clocks are good enough to tell.
    pub(crate) fn overrun(&self) -> i64 {
        Some(self.last_end - self.time.start - self.shortest())
            .filter(|&nanos| nanos > 2 * TOGETHER)
            .unwrap_or(0)
    }
}

impl Circle {
    /// Whether none of its members can end a collective before all have started it.
    pub(crate) fn is_mutual(&self) -> bool {
        use CollectiveKind::{AllGather, AllReduce, AllToAll, ReduceScatter};
        matches!(self.kind, Some(AllReduce | AllGather | ReduceScatter | AllToAll))
    }

    fn bond(&self) -> Bond {
        if self.is_mutual() { Bond::Mutual } else { Bond::Loose }
    }

    fn is_like(&self, series: &Series) -> bool {
        self.kind == series.kind && self.group == series.group
    }
}

/// With the clock of each member.
pub(super) fn of(members: &[Member]) -> (Meetings, Vec<Clock>) {
    let by_ends = matched(members, Evidence::EndsAgree);
    let lacks_a_member = |meeting: &Meeting| {
        let circle = &by_ends.0.circles[meeting.circle];
        let size = circle.group.as_ref().and_then(|group| group.size).unwrap_or(2);
        circle.is_mutual() && meeting.parts.len() < members.len().min(size as usize)
    };
    if !by_ends.0.all.iter().any(lacks_a_member) {
        return by_ends;
    }
    let size = members[0].recording.membership.job_size;
    let are_ranks_missing = size.is_some_and(|size| size as usize > members.len());
    let by_order = matched(members, Evidence::OrderAgrees { are_ranks_missing });
    // The more have met, the fewer meetings there are.
    std::cmp::min_by_key(by_ends, by_order, |(meetings, _)| meetings.all.len())
}

fn matched(members: &[Member], evidence: Evidence) -> (Meetings, Vec<Clock>) {
    let mut waiting =
        Vec::from_iter(members.iter().map(|member| series::of(&member.recording)).enumerate());
    let mut meetings = Meetings { evidence, ..Meetings::default() };
    let mut clocks = vec![Clock::default(); members.len()];
    while !waiting.is_empty() {
        // A rank can be set only by one that it shares a group with. If there is none, it keeps its clock.
        let mut joinable = waiting.iter().enumerate().filter_map(|(place, (_, series))| {
            let (shift, other) = meetings.shift_for(series)?;
            Some((place, Clock { shift, set_by: clocks[other].set_by }))
        });
        let (place, clock) =
            joinable.next().unwrap_or((0, Clock { shift: 0, set_by: waiting[0].0 }));
        let (member, all) = waiting.remove(place);
        clocks[member] = clock;
        let since = first_end(&all);
        all.into_iter().for_each(|series| meetings.join(member, series, clock.shift, since));
    }
    (meetings, clocks)
}

impl Meetings {
    /// The shift under which most of a rank's series pair with circles, and a member of one of those.
    fn shift_for(&self, all: &[Series]) -> Option<(i64, usize)> {
        let like = |series| self.circles.iter().filter(move |circle| circle.is_like(series));
        let mut shifts = vec![0];
        for series in all {
            shifts.extend(
                like(series).map(|circle| best_shift(&series.runs, &circle.runs, circle.bond())),
            );
        }
        shifts.sort_unstable();
        shifts.dedup();

        let parts: usize = all.iter().map(|series| series.runs.len()).sum();
        let judged = |shift: i64| {
            let links = all
                .iter()
                .filter_map(|series| self.best_circle(series, None, shift, first_end(all)));
            let links =
                Vec::from_iter(links.map(|(circle, pairing)| (&self.circles[circle], pairing)));
            let together: usize = links.iter().map(|(_, pairing)| pairing.together).sum();
            let is_named = links.iter().any(|(circle, _)| circle.group.is_some());
            let is_evident =
                is_named || together >= ENOUGH_ENDS.min(parts) || shift.abs() < USUAL_SHIFT;
            let member = *links.first().filter(|_| is_evident)?.0.members.keys().next()?;
            let merit = |(_, pairing): &(_, Pairing)| match self.evidence {
                Evidence::EndsAgree => pairing.closeness,
                Evidence::OrderAgrees { .. } => pairing.pairs.len() as f64,
            };
            Some((links.iter().map(merit).sum::<f64>(), shift, member))
        };
        let best = shifts
            .into_iter()
            .filter_map(judged)
            .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.abs().cmp(&a.1.abs())));
        best.map(|(_, shift, member)| (shift, member))
    }

    /// Among those that `member` is not in yet.
    fn best_circle(
        &self,
        series: &Series,
        member: Option<usize>,
        shift: i64,
        since: i64,
    ) -> Option<(usize, Pairing)> {
        let is_open =
            |circle: &Circle| member.is_none_or(|member| !circle.members.contains_key(&member));
        let circles = self
            .circles
            .iter()
            .enumerate()
            .filter(|(_, circle)| circle.is_like(series) && is_open(circle));
        let paired = |(index, circle): (usize, &Circle)| {
            let pairing = pair(&series.runs, &circle.runs, circle.bond(), shift, since);
            let may_be_another_group =
                circle.is_mutual() && circle.group.is_none() && pairing.has_gaps_on_both_sides();
            let may_go_by_order = match self.evidence {
                Evidence::EndsAgree => false,
                Evidence::OrderAgrees { are_ranks_missing } => {
                    circle.is_mutual()
                        && shift.abs() < USUAL_SHIFT
                        && (circle.group.is_some() || !are_ranks_missing)
                }
            };
            let is_evident =
                pairing.is_convincing() || (may_go_by_order && pairing.leaves_none_out());
            (is_evident && !may_be_another_group).then_some((index, pairing))
        };
        circles.filter_map(paired).max_by(|a, b| a.1.closeness.total_cmp(&b.1.closeness))
    }

    fn join(&mut self, member: usize, mut series: Series, shift: i64, since: i64) {
        let start = series.watched_from + shift;
        let mut home = None;
        while let Some((circle, pairing)) = self.best_circle(&series, Some(member), shift, since) {
            self.circles[circle].members.insert(member, start);
            series.runs = self.seat(member, mem::take(&mut series.runs), circle, pairing);
            // Sends that are left may have been to another rank.
            if self.circles[circle].is_mutual() {
                home = Some(circle);
                break;
            }
        }
        let Series { group, kind, runs, .. } = series;
        if runs.is_empty() {
            return;
        }
        let circle = home.unwrap_or_else(|| {
            self.circles.push(Circle {
                group,
                kind,
                members: [(member, start)].into(),
                runs: Vec::new(),
            });
            self.circles.len() - 1
        });
        for run in runs {
            let time = run.time.start + shift..run.time.end + shift;
            self.circles[circle].runs.push(Run {
                time: time.clone(),
                bytes: run.bytes,
                id: self.all.len(),
            });
            self.all.push(Meeting {
                circle,
                last_end: time.end,
                time,
                parts: vec![Part::of(member, &run)],
            });
        }
        self.circles[circle].runs.sort_by_key(|run| run.time.end);
    }

    /// Adds the paired `runs` to their meetings, and gives the others back.
    fn seat(&mut self, member: usize, runs: Vec<Run>, circle: usize, pairing: Pairing) -> Vec<Run> {
        let mut runs = Vec::from_iter(runs.into_iter().map(Some));
        for pair in pairing.pairs {
            let Some(run) = runs[pair.own].take() else { continue };
            let common = &mut self.circles[circle].runs[pair.other];
            common.time.start =
                (run.time.start + pair.shift).clamp(common.time.start, common.time.end);
            let meeting = &mut self.all[common.id];
            meeting.time.start = common.time.start;
            meeting.last_end = meeting.last_end.max(run.time.end + pair.shift);
            meeting.parts.push(Part::of(member, &run));
        }
        runs.into_iter().flatten().collect()
    }
}

impl Part {
    fn of(member: usize, run: &Run) -> Self {
        Self { member, index: run.id, length: run.time.end - run.time.start }
    }
}
