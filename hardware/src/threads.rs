//! Runs a plan's host threads, each pinned to a core and all started together.

use std::{thread, time::Instant};

use lanecast_model::internal::{Interleaving, Program, Scope, Step, ThreadId};

use crate::{
    error::Error,
    issue::{Issuer, Stamps},
    plan::Plan,
    rendezvous::Rendezvous,
    results::Run,
};

/// Runs `plan` `count` times. The caller's own thread stays unpinned.
pub(crate) fn run(plan: &Plan, count: u32, stamps: &Stamps) -> Result<Vec<Run>, Error> {
    refuse_deadlock(plan.program)?;
    let rendezvous = Rendezvous::new(plan.program);
    // A thread that fails because another did reports nothing, so that the cause is not hidden.
    let host_thread = |id: ThreadId| {
        pin(id);
        match (0..count).map(|_| run_once(plan, id, stamps, &rendezvous)).collect() {
            Err(_) if !rendezvous.fail() => Ok(Vec::new()),
            runs => runs,
        }
    };
    let outcomes: Vec<Result<Vec<Run>, Error>> = thread::scope(|scope| {
        let running: Vec<_> =
            plan.program.threads().map(|id| scope.spawn(move || host_thread(id))).collect();
        running.into_iter().map(|thread| thread.join().expect("measuring does not panic")).collect()
    });
    Ok(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.swap_remove(0))
}

/// Pins the calling thread, counting cores from the last, as the first ones serve interrupts.
fn pin(thread: ThreadId) {
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    if let Some(&core) = cores.iter().rev().cycle().nth(thread.index()) {
        core_affinity::set_for_current(core);
    }
}

fn run_once(
    plan: &Plan,
    id: ThreadId,
    stamps: &Stamps,
    rendezvous: &Rendezvous,
) -> Result<Run, Error> {
    let mut issuer = Issuer::new(plan, stamps)?;
    rendezvous.meet()?;
    let start = Instant::now();
    let mut run = issuer.issue_thread(id, start, rendezvous)?;
    rendezvous.meet()?;
    if id == ThreadId::MAIN {
        run.issued = start.elapsed().into();
        issuer.synchronise(Scope::All)?;
        run.total = start.elapsed().into();
        rendezvous.clear_signals();
    }
    Ok(run)
}

/// Plays the threads' signals through without a GPU, as a real deadlock would spin for ever.
fn refuse_deadlock(program: &Program) -> Result<(), Error> {
    let mut counts = vec![0u64; program.semaphores];
    let mut threads = Interleaving::new(program);
    threads.run(|call| {
        let step = program.calls[call].step;
        if let Step::Signal(semaphore) = step {
            counts[semaphore.index()] += 1;
        }
        let Step::Await(semaphore) = step else { return true };
        let count = &mut counts[semaphore.index()];
        let passes = *count > 0;
        *count -= u64::from(passes);
        passes
    });
    threads.blocked().next().map_or(Ok(()), |call| Err(program.never_signalled(call).into()))
}
