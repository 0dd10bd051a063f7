//! Finds which collectives of different ranks met.
//!
//! A rank's collectives of one kind in one group are a *series*. Without groups, a stream stands for one.
//! The series that [pair](super::pairing) with each other make a *circle*, which the ranks join one by one.

use std::{collections::BTreeMap, mem, ops::Range, sync::Arc};

use foldhash::HashMap;
use lanecast_model::CollectiveKind;

use super::{
    members::Member,
    pairing::{Bond, Pairing, Run, best_shift, pair},
};
use crate::recording::{CallKind, Group, Recording, TracedStream};

/// Fewer ends can agree by chance, under some difference of the clocks.
const ENOUGH_ENDS: usize = 3;
/// The clocks of a cluster are kept within this many nanoseconds.
const USUAL_SHIFT: i64 = 50_000_000;

#[derive(Default)]
pub(crate) struct Meetings {
    pub(crate) circles: Vec<Circle>,
    pub(crate) all: Vec<Meeting>,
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
    /// From the last arrival to the end.
    pub(crate) time: Range<i64>,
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

struct Series {
    group: Option<Arc<Group>>,
    kind: Option<CollectiveKind>,
    runs: Vec<Run>,
    /// The start of the first work in any of its streams.
    watched_from: i64,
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
    let mut waiting =
        Vec::from_iter(members.iter().map(|member| series(&member.recording)).enumerate());
    let (mut meetings, mut clocks) = (Meetings::default(), vec![Clock::default(); members.len()]);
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

fn series(recording: &Recording) -> Vec<Series> {
    let mut first_work: HashMap<TracedStream, i64> = HashMap::default();
    for work in recording.activities.iter().filter(|_| !recording.collectives.is_empty()) {
        let first = first_work.entry(work.stream).or_insert(i64::MAX);
        *first = work.time.start.min(*first);
    }
    let mut all: BTreeMap<_, Series> = BTreeMap::new();
    for issued in recording.activities.chunk_by(|a, b| a.key() == b.key() && a.correlation != 0) {
        for (work, id) in issued.iter().filter_map(|work| Some((work, work.collective()?))) {
            let told = &recording.collectives[id];
            let call = recording.call_of(work).map(|call| recording.calls[call].kind);
            // A graph's nodes run on streams of the driver's choice, and count as its first one's GPU's.
            let is_in_graph = call.map_or(issued.len() > 1, |kind| kind == CallKind::GraphLaunch);
            let device = if is_in_graph { &issued[0] } else { work }.stream.device;
            let is_named = told.group.as_ref().is_some_and(|group| !group.name.is_empty());
            let stream = (!is_named && !is_in_graph).then_some(work.stream);
            let bytes = told.input.filter(|_| told.kind == Some(CollectiveKind::AllReduce));
            let key = (told.group.clone(), told.kind, device, stream);
            let (group, kind, runs) = (told.group.clone(), told.kind, Vec::new());
            let series =
                all.entry(key).or_insert(Series { group, kind, runs, watched_from: i64::MAX });
            series.runs.push(Run { time: work.time.clone(), bytes, id });
            series.watched_from = series.watched_from.min(first_work[&work.stream]);
        }
    }
    all.values_mut().for_each(|series| series.runs.sort_by_key(|run| run.time.end));
    all.into_values().collect()
}

fn first_end(all: &[Series]) -> i64 {
    all.iter().map(|series| series.runs[0].time.end).min().unwrap_or(0)
}

impl Meetings {
    /// The shift under which most of a rank's series pair with circles, and a member of one of those.
    fn shift_for(&self, all: &[Series]) -> Option<(i64, usize)> {
        let like = |series| self.circles.iter().filter(move |circle| circle.is_like(series));
        let mut shifts = Vec::new();
        for series in all {
            shifts.extend(
                like(series).map(|circle| best_shift(&series.runs, &circle.runs, circle.bond())),
            );
        }
        shifts.sort_unstable_by_key(|shift| (shift.abs(), *shift));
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
            Some((links.iter().map(|(_, pairing)| pairing.closeness).sum::<f64>(), shift, member))
        };
        let best = shifts
            .into_iter()
            .filter_map(judged)
            .reduce(|best, next| if next.0 > best.0 { next } else { best });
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
            (pairing.is_convincing() && !may_be_another_group).then_some((index, pairing))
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
            self.all.push(Meeting { circle, time, parts: vec![Part::of(member, &run)] });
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
