//! A job is the recordings of one or more processes, on one clock, with their collectives matched.
//!
//! [`reading`] finds the recordings, and [`members`] gives each its rank. [`matching`] finds the collectives
//! that met, by [`pairing`] those of two ranks at a time.

mod matching;
mod members;
mod pairing;
mod reading;
mod series;

pub(crate) use self::{
    matching::{Circle, Meeting, Meetings},
    members::Member,
    reading::{File, read},
};
use crate::Error;

pub(crate) struct Job {
    /// In the order of their ranks.
    pub(crate) members: Vec<Member>,
    pub(crate) meetings: Meetings,
    /// By member, the nanoseconds by which its clock was put forward.
    pub(crate) shifts: Vec<i64>,
}

impl Job {
    /// Its ranks, given or not, if its traces say.
    pub(crate) fn size(&self) -> Option<u32> {
        self.members.first()?.recording.membership.job_size
    }

    /// Whether it has several ranks, and all are given.
    pub(crate) fn is_whole(&self) -> bool {
        self.members.len() > 1 && self.size() == Some(self.members.len() as u32)
    }

    /// The job of `files`, or only one `rank` of it.
    pub(crate) fn of(files: Vec<File>, rank: Option<u32>) -> Result<Self, Error> {
        let mut members = members::of(files, rank)?;
        let (meetings, clocks) = matching::of(&members);
        for (member, clock) in members.iter_mut().zip(&clocks).filter(|(_, clock)| clock.shift != 0)
        {
            member.recording.shift(clock.shift);
        }
        members::check_one_run(&members, clocks.iter().map(|clock| clock.set_by))?;
        Ok(Self { members, meetings, shifts: clocks.iter().map(|clock| clock.shift).collect() })
    }
}
