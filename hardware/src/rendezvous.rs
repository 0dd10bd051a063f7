//! Lets host threads wait for each other. They spin, since waking a thread takes longer than a call.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
};

use index_vec::IndexVec;
use lanecast_model::{Program, SemaphoreId, ThreadId};

use crate::error::Error;

pub(crate) struct Rendezvous {
    semaphores: IndexVec<SemaphoreId, AtomicU64>,
    arrivals: AtomicU64,
    threads: u64,
    failed: AtomicBool,
    decision: AtomicBool,
}

impl Rendezvous {
    pub(crate) fn new(program: &Program) -> Self {
        Self {
            semaphores: (0..program.semaphores).map(|_| AtomicU64::new(0)).collect(),
            arrivals: AtomicU64::new(0),
            threads: program.threads().len() as u64,
            failed: AtomicBool::new(false),
            decision: AtomicBool::new(false),
        }
    }

    pub(crate) fn signal(&self, semaphore: SemaphoreId) {
        self.semaphores[semaphore].fetch_add(1, SeqCst);
    }

    pub(crate) fn take(&self, semaphore: SemaphoreId) -> Result<(), Error> {
        let count = &self.semaphores[semaphore];
        self.spin(|| count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok())
    }

    pub(crate) fn clear_signals(&self) {
        self.semaphores.iter().for_each(|count| count.store(0, SeqCst));
    }

    /// Returns when every thread has come here.
    pub(crate) fn meet(&self) -> Result<(), Error> {
        let everyone = (self.arrivals.fetch_add(1, SeqCst) + 1).next_multiple_of(self.threads);
        self.spin(|| self.arrivals.load(SeqCst) >= everyone)
    }

    /// Gives every thread what the main one decides. They must meet before they agree again.
    pub(crate) fn agree(
        &self,
        thread: ThreadId,
        decide: impl FnOnce() -> bool,
    ) -> Result<bool, Error> {
        if thread == ThreadId::MAIN {
            self.decision.store(decide(), SeqCst);
        }
        self.meet().map(|()| self.decision.load(SeqCst))
    }

    /// Stops the other threads' waiting. Returns whether this is the first failure.
    pub(crate) fn fail(&self) -> bool {
        !self.failed.swap(true, SeqCst)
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
