//! A counting semaphore between host threads.

use std::collections::VecDeque;

use crate::program::ThreadId;

#[derive(Default)]
pub(super) struct Semaphore {
    count: u64,
    waiting: VecDeque<ThreadId>,
}

impl Semaphore {
    /// Gives the thread that should try again to take a signal.
    pub(super) fn signal(&mut self) -> Option<ThreadId> {
        self.count += 1;
        self.waiting.pop_front()
    }

    /// Returns whether there was a signal. If not, `thread` waits in line.
    pub(super) fn take(&mut self, thread: ThreadId) -> bool {
        if self.count == 0 {
            self.waiting.push_back(thread);
            return false;
        }
        self.count -= 1;
        true
    }
}
