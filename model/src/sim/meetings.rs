//! Brings the members of each collective together. A GPU joins the meetings of its group in the order in
//! which the host issues its collectives, and arrives when its kernel starts.

use std::collections::{BTreeMap, VecDeque};

use index_vec::IndexVec;

use super::{
    ids::{MeetingId, TaskId},
    job::{Job, Part},
    slab::Slab,
};
use crate::{
    Error, Time,
    program::{GroupId, Program},
};

pub(super) struct Meetings<'a> {
    groups: IndexVec<GroupId, Vec<Member>>,
    open: Slab<MeetingId, Meeting<'a>>,
    attended: BTreeMap<TaskId, MeetingId>,
    /// The first two parts that were given to one meeting and do different things.
    clash: Option<[&'a Job; 2]>,
}

struct Member {
    gpu: u32,
    /// The meetings that others have joined before it.
    expected_at: VecDeque<MeetingId>,
}

struct Meeting<'a> {
    joined: Vec<Attendant<'a>>,
    missing: usize,
}

#[derive(Clone, Copy)]
struct Attendant<'a> {
    task: TaskId,
    job: &'a Job,
    part: &'a Part,
    has_arrived: bool,
}

/// A collective whose members are all there. It takes as long as the slowest part says.
pub(super) struct Complete {
    /// The task that moves the bytes for all.
    pub(super) leader: TaskId,
    pub(super) waiting: Time,
    pub(super) setup: Time,
}

impl<'a> Meetings<'a> {
    pub(super) fn new(groups: &IndexVec<GroupId, Vec<u32>>) -> Self {
        let member = |&gpu: &u32| Member { gpu, expected_at: VecDeque::new() };
        Self {
            groups: groups.iter().map(|gpus| gpus.iter().map(member).collect()).collect(),
            open: Slab::default(),
            attended: BTreeMap::new(),
            clash: None,
        }
    }

    pub(super) fn join(&mut self, task: TaskId, job: &'a Job, part: &'a Part) {
        let members = &mut self.groups[part.seat.group];
        if members[part.seat.index].expected_at.is_empty() {
            let id = self.open.insert(|| Meeting { joined: Vec::new(), missing: members.len() });
            members.iter_mut().for_each(|member| member.expected_at.push_back(id));
        }
        let id = members[part.seat.index].expected_at.pop_front().expect("it has a meeting now");
        let joined = &mut self.open[id].joined;
        let differs =
            |other: &&Attendant| other.part.kind.zip(part.kind).is_some_and(|(a, b)| a != b);
        self.clash = self.clash.or(joined.iter().find(differs).map(|other| [other.job, job]));
        joined.push(Attendant { task, job, part, has_arrived: false });
        self.attended.insert(task, id);
    }

    pub(super) fn arrive(&mut self, task: TaskId) -> Option<Complete> {
        let Meeting { joined, missing } = &mut self.open[self.attended[&task]];
        joined.iter_mut().for_each(|member| member.has_arrived |= member.task == task);
        *missing -= 1;
        if *missing > 0 {
            return None;
        }
        let slowest = joined.iter().max_by_key(|member| member.part.alone)?;
        let waiting = joined.iter().map(|member| member.part.waiting).max()?;
        Some(Complete { leader: slowest.task, waiting, setup: slowest.part.setup })
    }

    /// The tasks at the meeting of `task`.
    pub(super) fn members(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        self.open[self.attended[&task]].joined.iter().map(|member| member.task)
    }

    /// Ends the meeting of `task`, and gives all that were at it.
    pub(super) fn close(&mut self, task: TaskId) -> Vec<TaskId> {
        let members = Vec::from_iter(self.members(task));
        self.open.release(self.attended[&task]);
        for member in &members {
            self.attended.remove(member);
        }
        members
    }

    /// For each member of a group of several, how many collectives it has issued fewer than another.
    pub(super) fn backlogs(&self) -> Vec<usize> {
        let members = self.groups.iter().filter(|members| members.len() > 1).flatten();
        members.map(|member| member.expected_at.len()).collect()
    }

    /// Once nothing more can happen, finds the collectives that could not meet.
    pub(super) fn check(&self, program: &Program) -> Result<(), Error> {
        if let Some([first, second]) = self.clash {
            let [one, other] = [first, second].map(|job| described(job, program));
            let place = program.schedule.path(first.site);
            let mistake = format!(
                "{other} meets {one}, at {place}; a group's collectives must come in the same order on each GPU"
            );
            return Err(program.error(second.site, mistake));
        }
        let attendants = self.attended.values().flat_map(|&id| {
            let arrived = self.open[id].joined.iter().filter(|member| member.has_arrived);
            arrived.map(move |member| (member, id))
        });
        let Some((waiter, id)) = attendants.min_by_key(|(member, _)| member.job.site) else {
            return Ok(());
        };
        let is_there = |gpu: u32| {
            let mut joined = self.open[id].joined.iter();
            joined.any(|member| member.has_arrived && u32::from(member.job.gpu.raw()) == gpu)
        };
        let gpus = self.groups[waiter.part.seat.group].iter().map(|member| member.gpu);
        let absent = Vec::from_iter(
            gpus.filter(|&gpu| !is_there(gpu)).map(|gpu| program.schedule.name_of_gpu(gpu)),
        );
        let (waiting, absent) = (described(waiter.job, program), absent.join(", "));
        let mistake = format!(
            "deadlock: {waiting} waits for {absent}, where the collective that would meet it never starts"
        );
        Err(program.error(waiter.job.site, mistake))
    }
}

fn described(job: &Job, program: &Program) -> String {
    let kind = job.part.as_ref().and_then(|part| part.kind).map_or("collective", Into::into);
    format!("the {kind} of {}", program.schedule.name_of_gpu(job.gpu.raw().into()))
}
