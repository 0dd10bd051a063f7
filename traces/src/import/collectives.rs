//! Divides the recorded time of each collective into waiting and moving.
//!
//! The last member to arrive waits for nobody, so its time is that of moving. The simulator works the others'
//! waiting out anew. If members are absent, what is more than moving can explain stays as a wait for them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use lanecast_model::{
    Bytes, Collective, CollectiveKind, Fabric, Profile, Time, Z_90, limits, list_of_ranks,
};

use super::{clock::duration, device_ops::LAUNCH_IN_KERNEL_TIME, rank::Chosen};
use crate::{
    job::{Job, Meeting},
    recording::{Activity, What},
    short_name::short_name,
};

/// A larger group is taken to cross a network, unless its traces name one host.
const GPUS_IN_A_HOST: u32 = 8;
/// Clocks that differ by less than this many nanoseconds are not worth a word.
const NOTABLE_SHIFT: i64 = 100_000;

pub(super) struct Collectives<'j> {
    job: &'j Job,
    /// Each meeting that has parts in the chosen work, with those.
    chosen: Vec<(&'j Meeting, Vec<(usize, &'j Activity)>)>,
}

/// What the collectives are, and what is to be said of them.
#[derive(Default)]
pub(super) struct Described {
    /// By member, and by place among its recording's collectives. None has its stream yet.
    pub(super) parts: Vec<HashMap<usize, Collective>>,
    /// Of those with absent members: their time, and the most of it that can be waiting.
    incomplete: [Time; 2],
    across_hosts: usize,
}

/// What collectives that take equally long have in common: a circle, their bytes, and their kernel's grid.
type Likeness = (usize, Option<u64>, u64);

impl<'j> Collectives<'j> {
    pub(super) fn of(job: &'j Job, chosen: &[Chosen]) -> Self {
        let mut kept = HashMap::new();
        for &Chosen { member, .. } in chosen {
            let work = job.members[member].recording.activities.iter();
            kept.extend(work.filter_map(|work| Some(((member, work.collective()?), work))));
        }
        let with_work = |meeting: &'j Meeting| {
            let parts = meeting.parts.iter();
            let work = parts
                .filter_map(|part| Some((part.member, *kept.get(&(part.member, part.index))?)));
            Some((meeting, Vec::from_iter(work))).filter(|(_, work)| !work.is_empty())
        };
        Self { job, chosen: job.meetings.all.iter().filter_map(with_work).collect() }
    }

    pub(super) fn meetings(&self) -> impl Iterator<Item = &'j Meeting> {
        self.chosen.iter().map(|&(meeting, _)| meeting)
    }

    pub(super) fn describe(&self, profile: &Profile) -> Described {
        let mut quickest: HashMap<Likeness, i64> = HashMap::new();
        for (meeting, work) in &self.chosen {
            let known = quickest.entry(self.likeness(meeting, work[0].1)).or_insert(i64::MAX);
            *known = meeting.shortest().min(*known);
        }
        let (fabric, mut groups, mut names) = (Fabric::of(profile), HashMap::new(), HashMap::new());
        let mut described = Described {
            parts: vec![HashMap::new(); self.job.members.len()],
            ..Described::default()
        };
        for (meeting, work) in &self.chosen {
            let own_time = |nanos: i64| duration(nanos) - LAUNCH_IN_KERNEL_TIME;
            let took = own_time(work.iter().map(|(_, work)| work.length()).min().unwrap_or(0));
            let mut collective = self.without_times(meeting);
            let mut moving = took.min(own_time(meeting.shortest()));
            if collective
                .gpus
                .map_or(meeting.parts.len() < 2, |gpus| meeting.parts.len() < gpus as usize)
            {
                let cost = collective.exchange().map(|exchange| fabric.time(exchange));
                let longest = cost
                    .filter(|_| !collective.across_hosts)
                    .map(|cost| cost.scaled((Z_90 * fabric.figures.error).exp()));
                moving = moving
                    .min(own_time(quickest[&self.likeness(meeting, work[0].1)]))
                    .min(longest.unwrap_or(moving));
                described.incomplete[0] += took;
                described.incomplete[1] +=
                    took - moving.min(cost.unwrap_or(fabric.figures.latency));
            }
            let is_mutual = self.job.meetings.circles[meeting.circle].is_mutual();
            let overrun = duration(if is_mutual { meeting.overrun() } else { 0 });
            (collective.time, collective.waiting) = (Some(moving + overrun), took - moving);
            described.across_hosts += usize::from(collective.across_hosts);
            if profile.gpu.count > 1 {
                let (members, next) =
                    (Vec::from_iter(work.iter().map(|&(member, _)| member)), groups.len());
                let name = groups
                    .entry((meeting.circle, members))
                    .or_insert_with(|| Arc::<str>::from(format!("group {next}")));
                collective.group = Some(name.clone());
            }
            for &(member, work) in work {
                let (Some(index), What::Kernel { name, .. }) = (work.collective(), &work.what)
                else {
                    continue;
                };
                let name = names
                    .entry(name)
                    .or_insert_with(|| short_name(name).map_or(name.clone(), Arc::from));
                described.parts[member]
                    .insert(index, Collective { name: Some(name.clone()), ..collective.clone() });
            }
        }
        described
    }

    fn likeness(&self, meeting: &Meeting, work: &Activity) -> Likeness {
        let blocks = if let What::Kernel { blocks, .. } = work.what { blocks } else { 0 };
        (meeting.circle, self.bytes(meeting), blocks)
    }

    fn without_times(&self, meeting: &Meeting) -> Collective {
        Collective {
            kind: self.job.meetings.circles[meeting.circle].kind,
            bytes: self.bytes(meeting).map(|bytes| Bytes::new(bytes).min(limits::SIZE)),
            gpus: self.gpus(meeting),
            across_hosts: self.is_across_hosts(meeting),
            ..Collective::recorded(0, Time::ZERO)
        }
    }

    /// The most that any member has, as an all-to-all can be uneven.
    fn bytes(&self, meeting: &Meeting) -> Option<u64> {
        let told = meeting
            .parts
            .iter()
            .map(|part| &self.job.members[part.member].recording.collectives[part.index]);
        let gpus = self.gpus(meeting);
        told.filter_map(|told| told.bytes(gpus)).max()
    }

    /// A group that is not described, and that has all the given ranks, is taken to have the others too.
    fn gpus(&self, meeting: &Meeting) -> Option<u32> {
        let circle = &self.job.meetings.circles[meeting.circle];
        let present = meeting.parts.len() as u32;
        if circle.kind == Some(CollectiveKind::SendReceive) {
            return Some(present.max(2));
        }
        let of_job = self.job.size().filter(|_| circle.members.len() == self.job.members.len());
        let seen = Some(circle.members.len() as u32).filter(|&members| members > 1);
        circle
            .group
            .as_ref()
            .and_then(|group| group.size)
            .or(of_job)
            .or(seen)
            .map(|gpus| gpus.max(present))
    }

    fn is_across_hosts(&self, meeting: &Meeting) -> bool {
        let members = || meeting.parts.iter().map(|part| &self.job.members[part.member]);
        let hosts: Option<BTreeSet<_>> =
            members().map(|member| member.recording.membership.host.as_ref()).collect();
        let gpus = self.gpus(meeting).unwrap_or(0);
        if let Some(hosts) =
            hosts.filter(|hosts| hosts.len() > 1 || meeting.parts.len() >= gpus as usize)
        {
            return hosts.len() > 1;
        }
        let listed =
            self.job.meetings.circles[meeting.circle].group.iter().flat_map(|group| &group.ranks);
        let ranks = listed.copied().chain(members().map(|member| member.rank));
        gpus > GPUS_IN_A_HOST
            || BTreeSet::from_iter(ranks.map(|rank| rank / GPUS_IN_A_HOST)).len() > 1
    }
}

impl Described {
    pub(super) fn warnings(&self, job: &Job) -> Vec<String> {
        let shifts = || job.shifts.iter().copied();
        let apart = shifts().max().unwrap_or(0) - shifts().min().unwrap_or(0);
        let on_clocks = (apart > NOTABLE_SHIFT).then(|| {
            format!("The ranks' clocks differ by up to {}, and are aligned by the ends of their collectives.", duration(apart))
        });
        let on_hosts = (self.across_hosts > 0).then(|| {
            format!(
                "No network is modelled, so the collectives that reach other hosts keep their recorded times on any machine: {}.",
                self.across_hosts
            )
        });
        [self.on_absent(job), on_hosts, on_clocks].into_iter().flatten().collect()
    }

    fn on_absent(&self, job: &Job) -> Option<String> {
        let [all, waiting] = self.incomplete;
        let given = BTreeSet::from_iter(job.members.iter().map(|member| member.rank));
        let missing = Vec::from_iter(
            (0..job.size().unwrap_or(0).min(limits::RANKS)).filter(|rank| !given.contains(rank)),
        );
        let kept =
            format!("keep their recorded times, and up to {waiting} of those {all} may be waiting");
        let of_job = job.size().map(|size| format!(" of {size}")).unwrap_or_default();
        Some(match (given.len(), &missing[..]) {
            (1, _) | (_, []) if all == Time::ZERO => return None,
            (1, _) => format!(
                "This is one rank{of_job}, and the others are missing. Its collectives {kept} for them. A saving here shortens the job only if every rank makes it; give the folder of all ranks' traces to price it on the job."
            ),
            (_, []) => format!(
                "Some collectives have no counterpart in the other ranks' traces. They {kept}."
            ),
            (_, missing) if all == Time::ZERO => {
                format!("The job's traces are missing for {}.", list_of_ranks(missing))
            }
            (_, missing) => format!(
                "The job's traces are missing for {}. The collectives that lack a member {kept} for it.",
                list_of_ranks(missing)
            ),
        })
    }
}
