//! Models a counting semaphore between host threads.

use std::collections::VecDeque;

use crate::program::ThreadId;

#[derive(Default)]
pub(in crate::sim) struct Semaphore {
    count: u64,
    waiting: VecDeque<ThreadId>,
    stalls: u64,
}

impl Semaphore {
    pub(in crate::sim) fn count(&self) -> u64 {
        self.count
    }

    /// How often a thread has begun or ceased to wait.
    pub(in crate::sim) fn stalls(&self) -> u64 {
        self.stalls
    }

    /// Gives the thread that should try again to take a signal.
    pub(super) fn signal(&mut self) -> Option<ThreadId> {
        self.count += 1;
        self.waiting.pop_front().inspect(|_| self.stalls += 1)
    }

    /// Returns whether there was a signal. If not, `thread` waits in line.
    pub(super) fn take(&mut self, thread: ThreadId) -> bool {
        if self.count == 0 {
            self.waiting.push_back(thread);
            self.stalls += 1;
            return false;
        }
        self.count -= 1;
        true
    }

    pub(super) fn skip(&mut self, sent: u64, taken: u64) {
        self.count = self.count + sent - taken;
    }
}
