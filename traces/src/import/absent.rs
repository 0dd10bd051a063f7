//! Finds the members that a collective lacks. One whose trace had not begun, or had ended, is excused.

use std::collections::{BTreeMap, BTreeSet};

use super::{clock::duration, rank::Chosen};
use crate::{
    Error,
    job::{Circle, Job, Meeting, Member},
};

/// By member, the time after its last call of a collective that came before a partner's trace began.
pub(super) fn common_start(job: &Job) -> Vec<Option<i64>> {
    let mut early = vec![BTreeSet::new(); job.members.len()];
    for meeting in &job.meetings.all {
        let circle = &job.meetings.circles[meeting.circle];
        let is_yet_to_begin = |(&member, &first): (&usize, &i64)| {
            !attends(member, meeting) && meeting.time.end <= first
        };
        if circle.is_mutual() && circle.members.iter().any(is_yet_to_begin) {
            meeting.parts.iter().for_each(|part| _ = early[part.member].insert(part.index));
        }
    }
    let after_last = |(Member { recording, .. }, early): (&Member, BTreeSet<usize>)| {
        let work = recording
            .activities
            .iter()
            .filter(|work| work.collective().is_some_and(|index| early.contains(&index)));
        let called = work.map(|work| {
            recording.call_of(work).map_or(work.time.start, |call| recording.calls[call].time.start)
        });
        called.max().map(|time| time + 1)
    };
    job.members.iter().zip(early).map(after_last).collect()
}

/// By member, from the start of its first work to the start of its last, before any is chosen.
pub(super) fn watched(job: &Job) -> Vec<[i64; 2]> {
    let of_one = |member: &Member| {
        let starts = || member.recording.activities.iter().map(|work| work.time.start);
        [starts().min(), starts().max()].map(Option::unwrap_or_default)
    };
    job.members.iter().map(of_one).collect()
}

/// Refuses a job in which one of `meetings` lacks a member whose trace would show it.
pub(super) fn check<'j>(
    job: &'j Job,
    meetings: impl Iterator<Item = &'j Meeting>,
    watched: &[[i64; 2]],
    chosen: &[Chosen],
) -> Result<(), Error> {
    let expected = Vec::from_iter(job.meetings.circles.iter().map(|circle| expected(job, circle)));
    let mut missed: BTreeMap<Option<usize>, Vec<&Meeting>> = BTreeMap::new();
    for meeting in meetings {
        let circle = &job.meetings.circles[meeting.circle];
        let would_show = |member: usize| {
            let [first, last] = watched[member];
            circle.members.get(&member).unwrap_or(&first) < &meeting.time.start
                && meeting.time.end <= last
        };
        for &member in &expected[meeting.circle] {
            if !attends(member, meeting) && would_show(member) {
                missed.entry(Some(member)).or_default().push(meeting);
            }
        }
        let mut others = (0..job.members.len()).filter(|&member| !attends(member, meeting));
        if needs_a_partner(job, circle) && others.all(would_show) {
            missed.entry(None).or_default().push(meeting);
        }
    }
    // A profiler that has lost other records too may have lost these.
    let lost = |member| {
        chosen.iter().find(|own| Some(own.member) == member).map_or(0, |own| own.part.lost.launches)
    };
    let unexcused = missed.iter().filter(|&(&member, meetings)| lost(member) <= meetings.len());
    let all = unexcused
        .flat_map(|(&member, meetings)| meetings.iter().map(move |&meeting| (member, meeting)));
    let Some((absent, meeting)) = all.min_by_key(|(_, meeting)| meeting.time.end) else {
        return Ok(());
    };
    let kind = job.meetings.circles[meeting.circle].kind.map_or("collective", Into::into);
    let waiter = meeting.parts[0].member;
    let absent = absent.map_or("any other rank".into(), |member| job.members[member].to_string());
    Err(Error::NoJob(format!(
        "the {kind} of {} that ends {} after its first work never meets one of {absent}; check that the traces are of one run, or take one alone with --rank",
        job.members[waiter],
        duration(meeting.time.end - watched[waiter][0]),
    )))
}

fn attends(member: usize, meeting: &Meeting) -> bool {
    meeting.parts.iter().any(|part| part.member == member)
}

/// The members that each collective of `circle` needs.
fn expected(job: &Job, circle: &Circle) -> Vec<usize> {
    let has_none = |(index, member): (usize, &Member)| {
        circle.members.contains_key(&index) || member.recording.collectives.is_empty()
    };
    let others_have_none = job.members.iter().enumerate().all(has_none);
    let is_expected = |&index: &usize| {
        let Member { rank, recording, .. } = &job.members[index];
        let is_listed = circle.group.as_ref().is_some_and(|group| {
            let is_everyone = group.size.is_some() && group.size == recording.membership.job_size;
            is_everyone || (recording.membership.rank == Some(*rank) && group.ranks.contains(rank))
        });
        // A group that has every rank with collectives has the others too.
        let is_left_over = circle.group.is_none() && job.is_whole() && others_have_none;
        circle.is_mutual() && (is_listed || is_left_over || circle.members.contains_key(&index))
    };
    (0..job.members.len()).filter(is_expected).collect()
}

/// Whether `circle` is of one rank, though all the others are there, and none of its own GPUs is its partner.
fn needs_a_partner(job: &Job, circle: &Circle) -> bool {
    let Some((&member, _)) = circle.members.first_key_value() else { return false };
    let recording = &job.members[member].recording;
    job.is_whole()
        && circle.is_mutual()
        && circle.group.is_none()
        && circle.members.len() == 1
        && recording.gpus.len() < 2
}
