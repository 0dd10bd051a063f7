//! Runs a plan's host threads, each pinned to a core and all started together.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
    time::Instant,
};

use lanecast_model::{
    Time,
    program::{Call, Program},
};

use super::{driver::Event, issue::Issuer, plan::Plan};
use crate::{Error, Run};

/// Where threads wait for each other. They spin, since waking a thread takes longer than a call.
pub(super) struct Rendezvous {
    semaphores: Vec<AtomicU64>,
    arrivals: AtomicU64,
    threads: u64,
    failed: AtomicBool,
}

impl Rendezvous {
    pub(super) fn signal(&self, semaphore: usize) {
        self.semaphores[semaphore].fetch_add(1, SeqCst);
    }

    pub(super) fn take(&self, semaphore: usize) -> Result<(), Error> {
        let count = &self.semaphores[semaphore];
        self.spin(|| count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok())
    }

    /// Returns when every thread has come here.
    fn meet(&self) -> Result<(), Error> {
        let everyone = (self.arrivals.fetch_add(1, SeqCst) + 1).next_multiple_of(self.threads);
        self.spin(|| self.arrivals.load(SeqCst) >= everyone)
    }

    fn spin(&self, done: impl Fn() -> bool) -> Result<(), Error> {
        while !done() {
            if self.failed.load(SeqCst) {
                return Err(Error::Driver { call: "another host thread", cause: String::new() });
            }
            thread::yield_now();
        }
        Ok(())
    }
}

/// Lets a value that holds driver handles cross to a measuring thread.
pub(super) struct Shared<T>(pub(super) T);

// SAFETY: it only wraps references to contexts, modules and events, on which the driver's calls
// are thread-safe.
unsafe impl<T> Sync for Shared<T> {}

/// Pins the calling thread, counting cores from the last, as the first ones serve interrupts.
pub(super) fn pin(thread: usize) {
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    if let Some(&core) = cores.iter().rev().cycle().nth(thread) {
        core_affinity::set_for_current(core);
    }
}

/// Runs `plan` `count` times. The caller's own thread stays unpinned.
pub(super) fn run(
    plan: &Plan,
    count: u32,
    stamps: Option<&[[Event; 2]]>,
) -> Result<Vec<Run>, Error> {
    refuse_deadlock(plan.program)?;
    let rendezvous = Rendezvous {
        semaphores: (0..plan.program.semaphores).map(|_| AtomicU64::new(0)).collect(),
        arrivals: AtomicU64::new(0),
        threads: plan.program.entries.len() as u64,
        failed: AtomicBool::new(false),
    };
    let stamps = &Shared(stamps);
    // A thread that fails because another did reports nothing, so that the cause is not hidden.
    let host_thread = |index: usize| {
        pin(index);
        let runs = (0..count).map(|_| run_once(plan, index, stamps.0, &rendezvous)).collect();
        match runs {
            Err(_) if rendezvous.failed.swap(true, SeqCst) => Ok(Vec::new()),
            runs => runs,
        }
    };
    let outcomes: Vec<Result<Vec<Run>, Error>> = thread::scope(|scope| {
        let indices = 0..plan.program.entries.len();
        let handles: Vec<_> =
            indices.map(|index| scope.spawn(move || host_thread(index))).collect();
        handles.into_iter().map(|handle| handle.join().expect("measuring does not panic")).collect()
    });
    Ok(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.swap_remove(0))
}

fn run_once(
    plan: &Plan,
    index: usize,
    stamps: Option<&[[Event; 2]]>,
    rendezvous: &Rendezvous,
) -> Result<Run, Error> {
    let mut issuer = Issuer::new(plan, stamps)?;
    rendezvous.meet()?;
    let start = Instant::now();
    let mut run = issuer.issue_thread(plan.program.entries[index], start, rendezvous)?;
    rendezvous.meet()?;
    if index == 0 {
        run.issued = Time::from(start.elapsed());
        issuer.synchronize(None)?;
        run.total = Time::from(start.elapsed());
        rendezvous.semaphores.iter().for_each(|count| count.store(0, SeqCst));
    }
    Ok(run)
}

/// Plays the threads' signals through without a GPU, as a real deadlock would spin for ever.
fn refuse_deadlock(program: &Program) -> Result<(), Error> {
    let mut counts = vec![0u64; program.semaphores];
    let stuck = program.interleave(|_, at| {
        match program.code[at].call {
            Call::Await { semaphore } if counts[semaphore] == 0 => return false,
            Call::Await { semaphore } => counts[semaphore] -= 1,
            Call::Signal { semaphore } => counts[semaphore] += 1,
            _ => {}
        }
        true
    });
    stuck.map_or(Ok(()), |at| Err(program.never_signalled(at).into()))
}
