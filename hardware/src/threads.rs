//! Runs a plan's host threads, each pinned to a core and all started together.

use std::{
    iter, thread,
    time::{Duration, Instant},
};

use lanecast_model::{Interleaving, Program, Scope, Step, ThreadId};

use crate::{
    error::Error,
    issue::{Issuer, Stamps},
    pinning::Pinned,
    plan::Plan,
    rendezvous::Rendezvous,
    results::Run,
};

/// The runs that go before those which count. There are as many as meet both limits.
#[derive(Clone, Copy, Default)]
pub(crate) struct WarmUp {
    pub(crate) runs: u32,
    pub(crate) time: Duration,
}

/// Warms up, and then runs `plan` `count` times. The main thread is the caller's own, because a
/// new one would start on an idle core, where calls cost more for a while.
pub(crate) fn run(
    plan: &Plan,
    warm_up: WarmUp,
    count: u32,
    stamps: &Stamps,
) -> Result<Vec<Run>, Error> {
    refuse_deadlock(plan.program)?;
    let rendezvous = Rendezvous::new(plan.program);
    let all_runs = |id: ThreadId| {
        let (start, mut done) = (Instant::now(), 0);
        while rendezvous.agree(id, || done < warm_up.runs || start.elapsed() < warm_up.time)? {
            run_once(plan, id, stamps, &rendezvous)?;
            done += 1;
        }
        (0..count).map(|_| run_once(plan, id, stamps, &rendezvous)).collect()
    };
    // A thread that fails because another did reports nothing, so that the cause is not hidden.
    let host_thread = |id: ThreadId| {
        let _pinned = Pinned::to_core(id.index());
        match all_runs(id) {
            Err(_) if !rendezvous.fail() => Ok(Vec::new()),
            runs => runs,
        }
    };
    let outcomes: Vec<Result<Vec<Run>, Error>> = thread::scope(|scope| {
        let others = plan.program.threads().filter(|&id| id != ThreadId::MAIN);
        // They start before this thread is pinned, or they would inherit its one core.
        let others: Vec<_> = others.map(|id| scope.spawn(move || host_thread(id))).collect();
        let joined =
            others.into_iter().map(|thread| thread.join().expect("measuring does not panic"));
        iter::once(host_thread(ThreadId::MAIN)).chain(joined).collect()
    });
    Ok(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.swap_remove(0))
}

fn run_once(
    plan: &Plan,
    id: ThreadId,
    stamps: &Stamps,
    rendezvous: &Rendezvous,
) -> Result<Run, Error> {
    let mut issuer = Issuer::new(plan, stamps)?;
    if id == ThreadId::MAIN {
        plan.buffers.reset()?;
    }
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
