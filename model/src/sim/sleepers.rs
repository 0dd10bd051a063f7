//! Host threads that are blocked, and what wakes them.

use index_vec::{IndexVec, index_vec};

use super::{agenda::Event, context::Context, ids::Serial};
use crate::{HostActivity, Waker, program::ThreadId};

/// By thread, how many tasks must still end before it runs again.
pub(super) struct Sleepers(IndexVec<ThreadId, u32>);

impl Sleepers {
    pub(super) fn new(threads: usize) -> Self {
        Self(index_vec![0; threads])
    }

    pub(super) fn await_one_more(&mut self, thread: ThreadId) {
        self.0[thread] += 1;
    }

    /// Tells a thread that a task which it waited for has ended.
    #[inline(always)]
    pub(super) fn notify(&mut self, thread: ThreadId, ended: Serial, context: &mut Context) {
        self.0[thread] -= 1;
        if self.0[thread] == 0 {
            wake(thread, Some(Waker::Operation(ended.0 as usize)), context);
        }
    }
}

#[inline(always)]
pub(super) fn wake(thread: ThreadId, by: Option<Waker>, context: &mut Context) {
    let now = context.agenda.now();
    context.recorder.host(thread, HostActivity::Blocked, now, by);
    context.agenda.schedule(now, Event::Thread(thread));
}
