//! Models pageable copies. The host moves the data through two pinned buffers, a piece at a time, and the
//! engine works on one while the host works on the other.

use std::collections::VecDeque;

use crate::{
    Bandwidth, Bytes, Profile, Time,
    program::ThreadId,
    sim::{
        context::Context,
        gpus::Gpus,
        ids::Ticket,
        job::{Activity, Job},
    },
};

const BUFFERS: usize = 2;
/// Pieces grow beyond this many, so that the work of simulating a copy has a bound.
const MOST_PIECES: u64 = 4096;

/// How far a thread has got with a staged copy.
pub(super) enum Staged {
    /// It copies a piece for this long.
    Copying(Time),
    /// It sleeps until a buffer is ready.
    Asleep,
    /// It has done its part. The last piece of an input may still be on its way.
    Done,
}

/// One thread's two buffers.
pub(super) struct Stager<'a> {
    thread: ThreadId,
    profile: &'a Profile,
    /// How fast this program's input is staged.
    input_rate: Bandwidth,
    /// The input pieces that last used the buffers. They outlive their call.
    inputs: VecDeque<Ticket>,
    /// The output pieces that the host has not taken out yet.
    outputs: VecDeque<Ticket>,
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

impl<'a> Stager<'a> {
    pub(super) fn new(thread: ThreadId, profile: &'a Profile, working_set: Bytes) -> Self {
        let (inputs, outputs) = Default::default();
        Self {
            thread,
            profile,
            input_rate: profile.staging.h2d(working_set),
            inputs,
            outputs,
            sent: 0,
            copied: 0,
        }
    }

    pub(super) fn advance(
        &mut self,
        job: &'a Job,
        gpus: &mut Gpus<'a>,
        context: &mut Context,
    ) -> Staged {
        let size =
            self.profile.staging.piece.max(Bytes::new(job.bytes.get().div_ceil(MOST_PIECES)));
        let pieces = Pieces { total: job.bytes, size };
        let staged = if job.activity == Activity::Input {
            self.input(job, pieces, gpus, context)
        } else {
            self.output(job, pieces, gpus, context)
        };
        if let Staged::Done = staged {
            self.sent = 0;
            self.copied = 0;
        }
        staged
    }

    fn input(
        &mut self,
        job: &'a Job,
        pieces: Pieces,
        gpus: &mut Gpus<'a>,
        context: &mut Context,
    ) -> Staged {
        if self.sent < self.copied {
            let piece = gpus.issue(self.thread, job, job.path, pieces.size_of(self.sent), context);
            self.inputs.push_back(piece);
            self.sent += 1;
        }
        if self.copied == pieces.count() {
            return Staged::Done;
        }
        if self.inputs.len() == BUFFERS
            && let Some(oldest) = self.inputs.pop_front()
            && gpus.sleep_until_end(self.thread, oldest)
        {
            return Staged::Asleep;
        }
        let bytes = pieces.size_of(self.copied);
        self.copied += 1;
        Staged::Copying(bytes / self.input_rate)
    }

    fn output(
        &mut self,
        job: &'a Job,
        pieces: Pieces,
        gpus: &mut Gpus<'a>,
        context: &mut Context,
    ) -> Staged {
        while self.sent < pieces.count().min(self.copied + BUFFERS as u64) {
            let piece = gpus.issue(self.thread, job, job.path, pieces.size_of(self.sent), context);
            self.outputs.push_back(piece);
            self.sent += 1;
        }
        let Some(&oldest) = self.outputs.front() else { return Staged::Done };
        if gpus.sleep_until_end(self.thread, oldest) {
            return Staged::Asleep;
        }
        self.outputs.pop_front();
        let bytes = pieces.size_of(self.copied);
        let rates = &self.profile.staging;
        let time = if self.copied == 0 {
            self.profile.host.sync + bytes / rates.d2h_first
        } else {
            bytes / rates.d2h
        };
        self.copied += 1;
        Staged::Copying(time)
    }
}
