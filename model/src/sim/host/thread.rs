//! One host thread. It makes its calls in order, pays for them, and blocks where CUDA would.

use super::{
    costs,
    staging::{Staged, Stager},
};
use crate::{
    Bytes, HostActivity, Profile, Time,
    program::{CallId, Cursor, GraphId, LaneId, Program, Scope, SemaphoreId, Step, ThreadId},
    sim::{
        context::Context,
        gpus::Gpus,
        ids::{GpuId, Ticket},
        job::{Job, Path},
        lower::Script,
    },
};

/// How a step leaves its thread.
pub(super) enum Progress {
    Ready,
    Busy(Time, HostActivity),
    /// In the driver, which serves one thread at a time for each GPU.
    Calling(Time, GpuId),
    /// It waits for the GPU, which will wake it.
    Asleep,
    /// A `sync` of the schedule has returned.
    Synchronised,
    /// It lets another thread go on.
    Signals(SemaphoreId),
    /// It must take a signal. If there is none, it is to [retry](HostThread::retry) the call.
    Awaits(SemaphoreId, CallId),
    /// It has made all of its calls.
    Exited,
    /// Its final synchronisation has returned.
    Finished,
}

/// What a thread does when it next runs.
#[derive(Clone, Copy)]
enum Next<'a> {
    Fetch,
    /// Try the call again, after being blocked.
    Retry(CallId),
    /// The driver decides how to send a small input copy.
    Choose(&'a Job, Path),
    /// The call has been paid for, and its work goes to the GPU.
    Submit(&'a Job, Path),
    /// Go on with a staged copy.
    Stage(&'a Job),
    /// The awaited work is done, and the call returns.
    Wake(Wait),
    Return(Wait),
    FinalSync,
}

/// Why a thread waits for work to end.
#[derive(Clone, Copy)]
enum Wait {
    BlockingCall,
    Sync,
    FinalSync,
}

pub(super) struct HostThread<'a> {
    id: ThreadId,
    program: &'a Program<'a>,
    script: &'a Script,
    profile: &'a Profile,
    cursor: Cursor<'a>,
    next: Next<'a>,
    /// The lane of its last call, if that issued work.
    last_lane: Option<LaneId>,
    in_graph: bool,
    stager: Stager<'a>,
    /// The copies, kernels and memsets that it has issued.
    operations: u64,
}

impl<'a> HostThread<'a> {
    pub(super) fn new(
        id: ThreadId,
        program: &'a Program,
        script: &'a Script,
        profile: &'a Profile,
        working_set: Bytes,
    ) -> Self {
        Self {
            id,
            program,
            script,
            profile,
            cursor: Cursor::of_thread(program, id),
            next: Next::Fetch,
            last_lane: None,
            in_graph: false,
            stager: Stager::new(id, profile, working_set),
            operations: 0,
        }
    }

    pub(super) fn operations(&self) -> u64 {
        self.operations
    }

    pub(super) fn retry(&mut self, call: CallId) {
        self.next = Next::Retry(call);
    }

    /// The call at which it is still blocked.
    pub(super) fn stuck_at(&self) -> Option<CallId> {
        if let Next::Retry(call) = self.next { Some(call) } else { None }
    }

    /// Has the thread, which has exited, wait for all GPUs.
    pub(super) fn begin_final_sync(&mut self) {
        self.next = Next::FinalSync;
    }

    #[inline(always)]
    pub(super) fn step(&mut self, gpus: &mut Gpus<'a>, context: &mut Context) -> Progress {
        match std::mem::replace(&mut self.next, Next::Fetch) {
            Next::Fetch => match self.cursor.next() {
                Some(call) => self.call(call, gpus, context),
                None => Progress::Exited,
            },
            Next::Retry(call) => self.call(call, gpus, context),
            Next::Choose(job, inline) => self.choose_path(job, inline, gpus, context),
            Next::Submit(job, path) => self.submit(job, path, gpus, context),
            Next::Stage(job) => self.stage(job, gpus, context),
            Next::Wake(wait) => self.then(
                Next::Return(wait),
                Progress::Busy(self.profile.host.sync, HostActivity::Call),
            ),
            Next::Return(Wait::BlockingCall) => Progress::Ready,
            Next::Return(Wait::Sync) => Progress::Synchronised,
            Next::Return(Wait::FinalSync) => Progress::Finished,
            Next::FinalSync => self.synchronise(Scope::All, Wait::FinalSync, gpus),
        }
    }

    #[inline(always)]
    fn call(&mut self, call: CallId, gpus: &mut Gpus<'a>, context: &mut Context) -> Progress {
        context.recorder.reached(self.id, Some(self.program.calls[call].site));
        let costs = &self.profile.host;
        let progress = match self.script.steps[call] {
            Step::Issue { ref work, .. } => return self.issue(call, work, gpus, context),
            Step::Compute(time) => return Progress::Busy(time, HostActivity::Work),
            Step::Record { lane, event } => {
                let (streams, pending) = gpus.streams();
                let after_work = streams.record(lane, self.gpu_of(lane), event, pending);
                self.pay(if after_work { costs.record_after_work } else { costs.record }, lane)
            }
            Step::Wait { lane, event } => {
                let (streams, pending) = gpus.streams();
                streams.wait(lane, event, pending);
                self.pay(costs.wait, lane)
            }
            Step::Sync(scope) => self.synchronise(scope, Wait::Sync, gpus),
            Step::Signal(semaphore) => Progress::Signals(semaphore),
            Step::Await(semaphore) => Progress::Awaits(semaphore, call),
            Step::Fork(graph) => self.fork(call, graph, gpus),
            Step::Join(graph) => {
                let (streams, pending) = gpus.streams();
                streams.join(&self.program.graphs[graph], pending);
                self.in_graph = false;
                Progress::Ready
            }
        };
        self.last_lane = None;
        progress
    }

    /// The launch is paid for first, so that no other call comes between its nodes.
    fn fork(&mut self, call: CallId, id: GraphId, gpus: &mut Gpus<'a>) -> Progress {
        let graph = &self.program.graphs[id];
        if !self.in_graph {
            let paying = self.pay(self.script.graph_costs[id], graph.lane);
            self.in_graph = true;
            return self.then(Next::Retry(call), paying);
        }
        let (streams, pending) = gpus.streams();
        streams.fork(graph, pending);
        Progress::Ready
    }

    #[inline(always)]
    fn issue(
        &mut self,
        call: CallId,
        job: &'a Job,
        gpus: &mut Gpus<'a>,
        context: &mut Context,
    ) -> Progress {
        let profile = self.profile;
        let path = match job.inline {
            Some(inline) if job.staged || job.bytes <= profile.copy.inline_always => inline,
            _ => job.path,
        };
        if gpus.sleep_until_room(self.id, path) {
            return self.then(Next::Retry(call), Progress::Asleep);
        }
        self.operations += 1;
        if job.in_graph {
            return self.submit(job, path, gpus, context);
        }
        let back_to_back = self.last_lane.replace(job.lane) == Some(job.lane);
        let change = costs::engine_change(
            gpus.busy_with(job.lane),
            job.activity,
            back_to_back,
            &profile.host,
        );
        let (next, extra) = match job.inline {
            Some(_) if job.staged => {
                (Next::Submit(job, path), costs::embedding(job.bytes, &profile.copy))
            }
            Some(inline) => (Next::Choose(job, inline), Time::ZERO),
            None if job.staged => (Next::Stage(job), profile.staging.setup),
            None => (Next::Submit(job, path), Time::ZERO),
        };
        self.then(next, Progress::Calling(job.cost + change + extra, job.gpu))
    }

    /// The host can embed pinned data in the commands only if no earlier work might still change it.
    fn choose_path(
        &mut self,
        job: &'a Job,
        inline: Path,
        gpus: &mut Gpus<'a>,
        context: &mut Context,
    ) -> Progress {
        let copy = &self.profile.copy;
        if gpus.busy_with(job.lane).is_none() {
            let embedding = Progress::Busy(costs::embedding(job.bytes, copy), HostActivity::Call);
            return self.then(Next::Submit(job, inline), embedding);
        }
        let path = if job.bytes <= copy.inline_always { inline } else { job.path };
        self.submit(job, path, gpus, context)
    }

    #[inline]
    fn submit(
        &mut self,
        job: &'a Job,
        path: Path,
        gpus: &mut Gpus<'a>,
        context: &mut Context,
    ) -> Progress {
        let ticket = gpus.issue(self.id, job, path, job.bytes, context);
        self.block_if_asked(job, ticket, gpus)
    }

    fn stage(&mut self, job: &'a Job, gpus: &mut Gpus<'a>, context: &mut Context) -> Progress {
        match self.stager.advance(job, gpus, context) {
            Staged::Copying(time) => {
                self.then(Next::Stage(job), Progress::Busy(time, HostActivity::Staging))
            }
            Staged::Asleep => self.then(Next::Stage(job), Progress::Asleep),
            Staged::Done(Some(last)) => self.block_if_asked(job, last, gpus),
            Staged::Done(None) => Progress::Ready,
        }
    }

    #[inline]
    fn block_if_asked(&mut self, job: &Job, ticket: Ticket, gpus: &mut Gpus<'a>) -> Progress {
        if job.blocking && gpus.sleep_until_end(self.id, ticket) {
            return self.then(Next::Wake(Wait::BlockingCall), Progress::Asleep);
        }
        Progress::Ready
    }

    fn synchronise(&mut self, scope: Scope, wait: Wait, gpus: &mut Gpus<'a>) -> Progress {
        let progress =
            if gpus.sleep_until_idle(self.id, scope) { Progress::Asleep } else { Progress::Ready };
        self.then(Next::Wake(wait), progress)
    }

    /// Calls inside a graph were paid for when it was captured.
    fn pay(&self, cost: Time, lane: LaneId) -> Progress {
        if self.in_graph { Progress::Ready } else { Progress::Calling(cost, self.gpu_of(lane)) }
    }

    fn gpu_of(&self, lane: LaneId) -> GpuId {
        GpuId::new(self.program.lanes[lane].stream.device as usize)
    }

    #[inline]
    fn then(&mut self, next: Next<'a>, progress: Progress) -> Progress {
        self.next = next;
        progress
    }
}
