//! A checked schedule in the form that a back end executes: flat, with numbers in place of names.
//!
//! This is shared between lanecast's own crates and is not part of the stable interface.

mod check;
mod compile;

use crate::{Error, Kernel, Memset, Schedule, Site, Stream, Time, Transfer};

/// A schedule that passed every check that needs no machine.
#[derive(Debug)]
pub struct Program<'s> {
    /// The schedule that this was compiled from.
    pub schedule: &'s Schedule,
    /// Streams in order of first use, and the branches of graphs.
    pub lanes: Vec<Lane>,
    /// The number of distinct events.
    pub events: usize,
    /// The number of distinct semaphores.
    pub semaphores: usize,
    /// The instructions of all threads, one thread after another.
    pub code: Vec<Instruction<'s>>,
    /// Where in `code` each thread starts.
    pub entries: Vec<usize>,
}

/// A sequence of ordered device work: a stream, or one branch of the graphs launched into one.
#[derive(Debug, Clone, Copy)]
pub struct Lane {
    /// The stream's settings.
    pub stream: Stream,
    /// For a branch, the lane of the stream that its graph is launched into.
    pub launched_into: Option<usize>,
}

/// One step of a thread, with the place in the schedule that it comes from.
#[derive(Debug, Clone)]
pub struct Instruction<'s> {
    /// The place of the operation.
    pub site: Site,
    /// What to do.
    pub call: Call<'s>,
}

/// What a thread does. `lane`, `event` and `semaphore` are indices.
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "each variant mirrors the `Op` of the same name")]
pub enum Call<'s> {
    Copy { lane: usize, copy: &'s Transfer },
    Kernel { lane: usize, kernel: &'s Kernel },
    Memset { lane: usize, memset: &'s Memset },
    Record { lane: usize, event: usize },
    Wait { lane: usize, event: usize },
    SyncStream { lane: usize },
    SyncEvent { event: usize },
    SyncDevice { device: Option<u32> },
    Host { time: Time },
    Signal { semaphore: usize },
    Await { semaphore: usize },
    BeginGraph { lane: usize, branches: Vec<usize>, events: Vec<usize>, end: usize },
    EndGraph { lane: usize, branches: Vec<usize> },
    BeginRepeat { count: u64, end: usize },
    EndRepeat { begin: usize },
    Exit,
}

impl Program<'_> {
    /// The number of GPUs that the program needs.
    pub fn devices(&self) -> u32 {
        let named = self.code.iter().filter_map(|instruction| match instruction.call {
            Call::Copy { copy, .. } => copy.to_device,
            Call::SyncDevice { device } => device,
            _ => None,
        });
        let of_lanes = self.lanes.iter().map(|lane| lane.stream.device);
        named.chain(of_lanes).max().unwrap_or(0).saturating_add(1)
    }

    /// Goes through the calls of all threads, each as far as it can before the next has its turn.
    ///
    /// `call` is given a thread and an instruction, and returns false if the thread is blocked
    /// there. Gives the instruction at which a thread stays blocked for good, if one does.
    pub fn interleave(&self, mut call: impl FnMut(usize, usize) -> bool) -> Option<usize> {
        let start = |&entry: &usize| {
            let mut cursor = Cursor::new(entry);
            (cursor.advance(&self.code), cursor)
        };
        let mut threads: Vec<_> = self.entries.iter().map(start).collect();
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for (thread, (next, cursor)) in threads.iter_mut().enumerate() {
                while next.is_some_and(|at| call(thread, at)) {
                    *next = cursor.advance(&self.code);
                    moved = true;
                }
            }
        }
        threads.iter().find_map(|(next, _)| *next)
    }

    /// The error for a thread that stays blocked in the `await` at instruction `at`.
    pub fn never_signalled(&self, at: usize) -> Error {
        Error::new("deadlock: no `signal` is left to end this `await`")
            .at(self.schedule.path(self.code[at].site))
    }
}

/// A thread's position in the code. It follows repeats without unrolling them.
#[derive(Debug, Clone)]
pub struct Cursor {
    next: usize,
    turns_left: Vec<u64>,
}

impl Cursor {
    /// A cursor at the instruction `entry`.
    pub fn new(entry: usize) -> Self {
        Self { next: entry, turns_left: Vec::new() }
    }

    /// The index of the next instruction that is not part of a loop's control, until the exit.
    #[inline]
    pub fn advance(&mut self, code: &[Instruction<'_>]) -> Option<usize> {
        loop {
            let here = self.next;
            self.next += 1;
            match code[here].call {
                Call::BeginRepeat { count: 0, end } => self.next = end + 1,
                Call::BeginRepeat { count, .. } => self.turns_left.push(count - 1),
                Call::EndRepeat { begin } => match self.turns_left.last_mut() {
                    Some(left) if *left > 0 => {
                        *left -= 1;
                        self.next = begin + 1;
                    }
                    _ => drop(self.turns_left.pop()),
                },
                Call::Exit => {
                    self.next = here;
                    return None;
                }
                _ => return Some(here),
            }
        }
    }

    /// Continues after the instruction `end`, to step over a graph.
    pub fn skip_past(&mut self, end: usize) {
        self.next = end + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Op;

    #[test]
    fn a_blocked_thread_goes_on_after_the_others_or_is_reported() {
        let step = || Op::Host(Time::ZERO);
        let schedule = Schedule::new([step(), step()]).with_thread([step()]);
        let program = Program::compile(&schedule).unwrap();
        let mut order = Vec::new();
        let stuck = program.interleave(|thread, at| {
            let may_go = at != 1 || order.contains(&1);
            order.extend(may_go.then_some(thread));
            may_go
        });
        assert_eq!((order, stuck), (vec![0, 1, 0], None));
        assert_eq!(program.interleave(|_, at| at != 1), Some(1));
    }
}
