//! Pageable copies. The host moves the data through two pinned buffers, a piece at a time, and the
//! engine works on one while the host works on the other.

use std::collections::VecDeque;

use super::{Progress, Step};
use crate::{
    Bytes, HostActivity,
    program::Call,
    sim::{
        Machine,
        job::{Activity, Work},
        task::Ticket,
    },
};

const BUFFERS: usize = 2;
/// Pieces grow beyond this many, so that the work of simulating a copy has a bound.
const MOST_PIECES: u64 = 4096;

#[derive(Default)]
pub(super) struct Stager {
    /// The input pieces that last used the buffers. They outlive their call.
    inputs: VecDeque<Ticket>,
    /// The output pieces that the host has not taken out yet.
    outputs: VecDeque<(Ticket, Bytes)>,
    /// Of the copy at hand: the pieces sent to the GPU, and those that the host has copied.
    sent: u64,
    copied: u64,
}

/// How a copy is cut up.
#[derive(Clone, Copy)]
struct Pieces {
    total: Bytes,
    size: Bytes,
}

impl Pieces {
    fn count(self) -> u64 {
        self.total.get().div_ceil(self.size.get()).max(1)
    }

    fn size_of(self, index: u64) -> Bytes {
        self.size.min(self.total - self.size * index)
    }
}

impl<'a> Machine<'a> {
    pub(super) fn stage(&mut self, thread: usize, at: usize) -> Progress {
        let work = self.work_at(at);
        let size =
            self.profile.staging.piece.max(Bytes::new(work.bytes.get().div_ceil(MOST_PIECES)));
        let pieces = Pieces { total: work.bytes, size };
        self.hosts.threads[thread].step = Step::Stage { at };
        let progress = match work.activity {
            Activity::Input => self.stage_input(thread, at, work, pieces),
            _ => self.stage_output(thread, at, work, pieces),
        };
        progress.unwrap_or_else(|| {
            let stager = &mut self.hosts.threads[thread].stager;
            (stager.sent, stager.copied) = (0, 0);
            let blocking =
                matches!(self.program.code[at].call, Call::Copy { copy, .. } if copy.blocking);
            match stager.inputs.back() {
                Some(&last) if blocking && work.activity == Activity::Input => {
                    self.await_task(thread, last, Step::Wake { counts: false })
                }
                _ => self.then(thread, Step::Fetch, Progress::Ready),
            }
        })
    }

    /// Gives nothing once the last piece is on its way.
    fn stage_input(
        &mut self,
        thread: usize,
        at: usize,
        work: &'a Work,
        pieces: Pieces,
    ) -> Option<Progress> {
        let Stager { sent, copied, .. } = self.hosts.threads[thread].stager;
        if sent < copied {
            let ticket = self.issue(thread, work, work.path, pieces.size_of(sent));
            let stager = &mut self.hosts.threads[thread].stager;
            stager.inputs.push_back(ticket);
            stager.sent += 1;
        }
        if copied == pieces.count() {
            return None;
        }
        let stager = &mut self.hosts.threads[thread].stager;
        if stager.inputs.len() == BUFFERS {
            let oldest = stager.inputs.pop_front().expect("the buffers are in use");
            if oldest.is_pending(&self.tasks) {
                return Some(self.await_task(thread, oldest, Step::Stage { at }));
            }
        }
        stager.copied += 1;
        Some(Progress::Busy(
            pieces.size_of(copied) / self.hosts.staging_rate,
            HostActivity::Staging,
        ))
    }

    /// Gives nothing once the host has the last piece.
    fn stage_output(
        &mut self,
        thread: usize,
        at: usize,
        work: &'a Work,
        pieces: Pieces,
    ) -> Option<Progress> {
        let Stager { sent, copied, .. } = self.hosts.threads[thread].stager;
        for index in sent..pieces.count().min(copied + BUFFERS as u64) {
            let ticket = self.issue(thread, work, work.path, pieces.size_of(index));
            let stager = &mut self.hosts.threads[thread].stager;
            stager.outputs.push_back((ticket, pieces.size_of(index)));
            stager.sent += 1;
        }
        let stager = &mut self.hosts.threads[thread].stager;
        let &(oldest, bytes) = stager.outputs.front()?;
        if oldest.is_pending(&self.tasks) {
            return Some(self.await_task(thread, oldest, Step::Stage { at }));
        }
        stager.outputs.pop_front();
        stager.copied += 1;
        let staging = &self.profile.staging;
        let time = if copied == 0 {
            self.profile.host.sync + bytes / staging.d2h_first
        } else {
            bytes / staging.d2h
        };
        Some(Progress::Busy(time, HostActivity::Staging))
    }
}
