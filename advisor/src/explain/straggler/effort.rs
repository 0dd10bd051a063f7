//! Adds up what each rank spends its time on, and holds the late ranks against the others.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Range,
};

use lanecast_model::{
    Arrangement, Bytes, DeviceOp, HostActivity, Op, Role, Schedule, Site, Time, Timeline,
    ops_by_site,
};

use crate::{
    explain::{host::name_of, path::CriticalPath, ranks::rank_of_gpu},
    fix::is_loading_data,
};

/// One place is named if it has this share of a rank's excess.
const MOSTLY: f64 = 0.3;

type ByRank = BTreeMap<u32, Time>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    LateStart,
    Loading,
    HostWork,
    Allocation,
    Kernels,
    Copies,
    Unexplained,
}

impl Effort {
    fn of(op: &Op) -> Option<Self> {
        Some(match op.work() {
            Some(DeviceOp::Kernel(_)) => Self::Kernels,
            Some(DeviceOp::Copy(_) | DeviceOp::Memset(_)) => Self::Copies,
            Some(DeviceOp::Unexplained(_)) => Self::Unexplained,
            Some(DeviceOp::Callback(_)) => Self::HostWork,
            Some(DeviceOp::Collective(_)) => return None,
            None if op.role() == Some(Role::LateStart) => Self::LateStart,
            None if is_loading_data(op) => Self::Loading,
            None if op.buffer_call().is_some() => Self::Allocation,
            None => op.host_time().map(|_| Self::HostWork)?,
        })
    }
}

pub(super) struct Efforts {
    /// By site, for an operation that took time: its rank, and that time.
    spent: Vec<Option<(u32, Time)>>,
    all: BTreeSet<u32>,
    late: Vec<u32>,
    /// For each late rank, what it spends more on than a usual one: its own time, and the usual.
    excess: BTreeMap<(u32, Effort), [Time; 2]>,
}

/// Something that a late rank spends more on than a usual one.
pub(super) struct Cause {
    rank: u32,
    pub(super) effort: Effort,
    /// Its own time, and the usual.
    times: [Time; 2],
    /// As much of the difference as lies on the critical path.
    pub(super) held_up: Time,
    /// The place with much of the difference, and how much.
    place: Option<(String, Time)>,
    /// The operations there, or else all of this effort.
    pub(super) sites: BTreeSet<Site>,
}

impl Efforts {
    pub(super) fn of(schedule: &Schedule, timeline: &Timeline, late: &[u32]) -> Self {
        let ops = ops_by_site(schedule);
        let mut spent = vec![None; ops.len()];
        // What comes after that makes nobody wait.
        let last_arrival =
            timeline.meetings.iter().map(|meeting| meeting.began).max().unwrap_or_default();
        let mut add = |site: Site, rank: u32, time: Range<Time>| {
            if time.start < last_arrival {
                spent[site.index()].get_or_insert((rank, Time::ZERO)).1 +=
                    timeline.skips.weigh(time);
            }
        };
        for span in &timeline.spans {
            add(span.site, rank_of_gpu(schedule, span.device), span.start..span.end);
        }
        let thread_ranks = thread_ranks(schedule);
        for span in timeline
            .host
            .iter()
            .filter(|span| matches!(span.activity, HostActivity::Work | HostActivity::Allocation))
        {
            if let Some((site, rank)) = span.site.zip(thread_ranks[span.thread]) {
                add(site, rank, span.start..span.end);
            }
        }
        let all = spent.iter().flatten().map(|&(rank, _)| rank).collect();
        let mut efforts = Self { spent, all, late: late.into(), excess: BTreeMap::new() };

        let mut totals: BTreeMap<Effort, ByRank> = BTreeMap::new();
        for (op, &(rank, time)) in
            ops.iter().zip(&efforts.spent).filter_map(|(op, spent)| Some((op, spent.as_ref()?)))
        {
            let Some(effort) = Effort::of(op) else { continue };
            let total = totals.entry(effort).or_default().entry(rank).or_default();
            // Each of a rank's threads starts as late.
            *total = if effort == Effort::LateStart { time } else { *total + time };
        }
        for (effort, by_rank) in totals {
            let usual = efforts.usual(&by_rank);
            let more =
                by_rank.into_iter().filter(|&(rank, own)| late.contains(&rank) && own > usual);
            efforts.excess.extend(more.map(|(rank, own)| ((rank, effort), [own, usual])));
        }
        efforts
    }

    /// None for an operation that took no time, or is nobody's effort.
    fn rank_and_effort(&self, site: Site, op: &Op) -> Option<(u32, Effort)> {
        let (rank, _) = self.spent[site.index()]?;
        Some((rank, Effort::of(op)?))
    }

    /// The middle one of the ranks that are not late.
    fn usual(&self, by_rank: &ByRank) -> Time {
        let others = self.all.iter().filter(|rank| !self.late.contains(rank));
        let mut times =
            Vec::from_iter(others.map(|rank| by_rank.get(rank).copied().unwrap_or_default()));
        times.sort_unstable();
        times.get(times.len() / 2).copied().unwrap_or_default()
    }

    /// At most two that hold the job up: the latest rank's first, and then the largest.
    pub(super) fn causes(
        &self,
        schedule: &Schedule,
        timeline: &Timeline,
        path: &CriticalPath,
    ) -> Vec<Cause> {
        let ops = ops_by_site(schedule);
        let mut on_path: BTreeMap<(u32, Effort), Time> = BTreeMap::new();
        for step in &path.steps {
            let on_gpu = step.span.map(|span| timeline.spans[span].site);
            let Some(site) = on_gpu.or_else(|| timeline.host[step.host_span?].site) else {
                continue;
            };
            if let Some(key) = self.rank_and_effort(site, ops[site.index()]) {
                *on_path.entry(key).or_default() += step.time;
            }
        }
        let cause = |(&(rank, effort), &times): (&(u32, Effort), &[Time; 2])| {
            let held_up = (times[0] - times[1]).min(*on_path.get(&(rank, effort))?);
            Some(Cause { rank, effort, times, held_up, place: None, sites: BTreeSet::new() })
        };
        let mut causes = Vec::from_iter(self.excess.iter().filter_map(cause));
        causes
            .sort_by_key(|cause| (Some(&cause.rank) != self.late.first(), Reverse(cause.held_up)));
        causes.truncate(2);
        causes.iter_mut().for_each(|cause| self.locate(cause, schedule));
        causes
    }

    fn locate(&self, cause: &mut Cause, schedule: &Schedule) {
        let mut by_place: BTreeMap<Option<String>, (ByRank, BTreeSet<Site>)> = BTreeMap::new();
        for ((site, op), spent) in schedule.walk().zip(&self.spent) {
            let Some((rank, time)) = spent.filter(|_| Effort::of(op) == Some(cause.effort)) else {
                continue;
            };
            let place = if op.work().is_some() { Some(op.to_string()) } else { name_of(op) };
            let (times, sites) = by_place.entry(place).or_default();
            *times.entry(rank).or_default() += time;
            sites.extend((rank == cause.rank).then_some(site));
        }
        let excess = |times: &ByRank| {
            times.get(&cause.rank).copied().unwrap_or_default() - self.usual(times)
        };
        let least = (cause.times[0] - cause.times[1]).scaled(MOSTLY);
        let named = by_place
            .iter()
            .filter_map(|(place, (times, sites))| Some((excess(times), place.as_ref()?, sites)));
        match named.filter(|&(time, ..)| time > least).max_by_key(|&(time, ..)| time) {
            Some((time, place, sites)) => {
                (cause.place, cause.sites) = (Some((place.clone(), time)), sites.clone())
            }
            None => cause.sites = by_place.into_values().flat_map(|(_, sites)| sites).collect(),
        }
    }

    /// `schedule`, with each excess of the late ranks scaled away.
    pub(super) fn levelled(&self, schedule: &Schedule) -> Schedule {
        let mut levelled = schedule.clone();
        levelled.edit(|site, op| {
            let key = self.rank_and_effort(site, op);
            let Some(&[own, usual]) = key.and_then(|key| self.excess.get(&key)) else { return };
            op.scale_time(usual.ratio(own));
            if let Some(copy) =
                op.copy_mut().filter(|copy| copy.arrangement == Arrangement::Contiguous)
            {
                copy.bytes = Bytes::new((copy.bytes.get() as f64 * usual.ratio(own)) as u64);
            }
        });
        levelled
    }
}

/// Where no ranks are declared, a thread is of the GPU that it issues all its work to, if there is one.
fn thread_ranks(schedule: &Schedule) -> Vec<Option<u32>> {
    fn gpus(ops: &[Op], schedule: &Schedule, used: &mut BTreeSet<u32>) {
        for op in ops {
            used.extend(op.work().map(|work| schedule.stream(work.stream()).device));
            gpus(op.body(), schedule, used);
        }
    }
    let of_thread = |(thread, ops): (usize, &Vec<Op>)| {
        let mut used = BTreeSet::new();
        schedule.rank_of_thread(thread).map(|rank| rank.rank).or_else(|| {
            gpus(ops, schedule, &mut used);
            used.pop_first().filter(|_| used.is_empty())
        })
    };
    schedule.thread_ops().enumerate().map(of_thread).collect()
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rank, times: [own, usual], .. } = *self;
        let on = match self.effort {
            Effort::LateStart => {
                return write!(
                    f,
                    "Rank {rank} begins the traced part {} after a usual rank, and its trace does not show what it did before.",
                    own - usual
                );
            }
            Effort::Loading => "waiting for its data",
            Effort::HostWork => "its host's own work",
            Effort::Allocation => "allocating and freeing memory",
            Effort::Kernels => "its kernels",
            Effort::Copies => "its copies",
            Effort::Unexplained => "something that the trace does not show",
        };
        write!(f, "Rank {rank} spends {own} on {on}, and a usual rank {usual}")?;
        match &self.place {
            Some((place, time)) => write!(f, "; {time} of the difference is in {place}."),
            None => f.write_str("."),
        }
    }
}
