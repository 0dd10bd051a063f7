//! A mark says how far a run has come, by everything that counts up or down and so does not repeat.

use index_vec::IndexVec;

use super::pulse::Pulse;
use crate::{
    Bytes, Time,
    program::{LaneId, Place, SemaphoreId, ThreadId},
    sim::{agenda::Event, machine::Machine, tasks::Tally},
};

pub(super) struct Mark {
    pub(super) clock: Time,
    /// With the skipped time.
    pub(super) elapsed: Time,
    pub(super) pulse: Pulse,
    pub(super) threads: IndexVec<ThreadId, ThreadMark>,
    pub(super) lanes: IndexVec<LaneId, Tally>,
    /// How often each has held a thread up or let one go.
    pub(super) semaphores: IndexVec<SemaphoreId, u64>,
    /// How many collectives each member of a group has issued fewer than another.
    pub(super) backlogs: Vec<usize>,
    /// The events to come, sorted, each with the elapsed time at which it is due.
    pub(super) events: Vec<(Time, Event)>,
    pub(super) allocated: Bytes,
    /// The times of `sync` operations that the outcome has yet to be given.
    pub(super) syncs_wanted: usize,
}

pub(super) struct ThreadMark {
    pub(super) place: Place,
    /// How often it has run.
    pub(super) runs: u64,
}

impl Mark {
    pub(super) fn of(machine: &Machine, pulse: &Pulse) -> Self {
        let Machine { program, hosts, gpus, context, .. } = machine;
        let thread = |id| ThreadMark { place: hosts.cursor(id).place(), runs: hosts.runs(id) };
        let agenda = &context.agenda;
        let due = |(at, event)| (at + agenda.skipped(), event);
        let mut events: Vec<_> = agenda.events().map(due).collect();
        events.sort_unstable();
        Self {
            clock: agenda.now(),
            elapsed: agenda.elapsed(),
            pulse: *pulse,
            threads: program.threads().map(thread).collect(),
            lanes: gpus.tallies().clone(),
            semaphores: hosts.semaphores().iter().map(|semaphore| semaphore.stalls()).collect(),
            backlogs: gpus.meetings().backlogs(),
            events,
            allocated: hosts.allocated(),
            syncs_wanted: hosts.syncs_wanted(),
        }
    }

    /// About how many things a mark holds.
    pub(super) fn size(Machine { program, context, .. }: &Machine) -> usize {
        program.threads().len() + program.lanes.len() + program.semaphores + context.agenda.len()
    }
}

/// The events that must pass between two marks, for their cost to be small beside the events'.
///
/// A mark takes in every thread and lane, and each thread may be making marks.
pub(super) fn events_between_marks(machine: &Machine) -> u64 {
    (Mark::size(machine) * machine.program.threads().len() / 4) as u64
}
