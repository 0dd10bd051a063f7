//! Reads a pipeline off a recorded run of the unchunked program.

use lanecast_model::{
    Action, Bytes, DeviceOp, Direction, Error, ErrorSource, Fabric, Kernel, Op, Profile, Schedule,
    Time, limits,
};

use super::{
    pipeline::Pipeline,
    traced::{Traced, TracedKernel},
};

/// The first calls of a lone run take up to thirty times as long as in a loop, with the caches cold.
const COLD_CALLS: usize = 32;
/// Such a call is taken to cost no more than PyTorch's do in a loop.
const WARM_CALL: Time = Time::from_nanos(20_000);
/// A longer gap between two calls is more than cold caches explain.
const LONGEST_COLD_CALL: Time = Time::from_nanos(1_000_000);
/// The standard deviation of the logarithm of an issue time that is estimated in this way.
const ISSUE_UNCERTAINTY: f64 = 0.35;
/// The same for a job's time on an unknown host, if it copies as much out as in. Both ways at once,
/// measured hosts keep from 60% to 90% of their rate.
const DUPLEX_UNCERTAINTY: f64 = 0.25;
/// The driver's own kernels give each block this much to copy or fill.
const DRIVER_BYTES_PER_BLOCK: u64 = 4096;
const DRIVER_THREADS: u32 = 256;

/// A copy, kernel or memset, with what the host did since the one before.
struct TracedCall<'s> {
    op: &'s DeviceOp,
    host_time: Time,
    in_graph: bool,
    after_sync: bool,
}

impl Pipeline {
    /// The job that `schedule` does in one piece, and warnings about what does not carry over.
    ///
    /// The schedule is an imported trace, and `profile` is the machine that it was recorded on.
    pub fn from_program(
        schedule: &Schedule,
        profile: &Profile,
    ) -> Result<(Self, Vec<String>), Error> {
        if schedule.calls() > limits::TIMELINE_CALLS {
            return Err(Error::new("the program is too long to be one job; choose a part of it"));
        }
        let mut recorded = Recorded::default();
        schedule.thread_ops().for_each(|ops| recorded.add(ops, false));
        let runs = repetitions(&recorded.calls);
        let run = &recorded.calls[recorded.calls.len() - recorded.calls.len() / runs..];

        let input = bytes_copied(run, Direction::HostToDevice);
        let mut pipeline = Self::new(input, bytes_copied(run, Direction::DeviceToHost), Time::ZERO);
        if pipeline.divided().is_zero() {
            return Err(Error::new(
                "the trace has no copy to or from the GPU, so there is nothing to overlap; record the copies too",
            ));
        }
        let kernels: Vec<TracedKernel> =
            run.iter().filter_map(|call| kernel_of(call.op, profile)).collect();
        if !kernels.is_empty() {
            pipeline.traced = Some(Traced { input: pipeline.divided(), kernels });
        }
        if pipeline.launches() > Self::MOST_TRACED {
            pipeline.drop_grids();
        }
        pipeline.recorded_on.clone_from(&schedule.recorded_on);
        pipeline.recorded_machine.clone_from(&schedule.recorded_machine);
        pipeline.issue_time = issue_time(run, profile);
        pipeline.issue_uncertainty = ISSUE_UNCERTAINTY;
        Ok((pipeline, warnings(run, runs)))
    }

    /// A `profile` that was derived from a trace of this job, made as unsure as it has to be.
    ///
    /// An unchunked run never copies both ways at once, and hosts differ widely in what that costs.
    pub fn with_duplex_unknown(&self, mut profile: Profile) -> Profile {
        let both_ways =
            self.input.min(self.output).get() as f64 / self.input.max(self.output).get() as f64;
        profile.uncertainty.raise_to(ErrorSource::Residual, DUPLEX_UNCERTAINTY * both_ways);
        profile
    }
}

#[derive(Default)]
struct Recorded<'s> {
    calls: Vec<TracedCall<'s>>,
    host_time: Time,
    after_sync: bool,
}

impl<'s> Recorded<'s> {
    fn add(&mut self, ops: &'s [Op], in_graph: bool) {
        for op in ops {
            match &op.action {
                // The job is its copies and kernels, over buffers that are allocated once.
                Action::Issue(_) if op.is_callback() || op.is_unexplained() => {}
                Action::Manage(_) => {}
                Action::Issue(op) => self.calls.push(TracedCall {
                    op,
                    host_time: std::mem::take(&mut self.host_time),
                    in_graph,
                    after_sync: std::mem::take(&mut self.after_sync),
                }),
                Action::Compute(time) => self.host_time += *time,
                Action::Sync(_) => self.after_sync = true,
                Action::Repeat { count, ops } => (0..*count).for_each(|_| self.add(ops, in_graph)),
                Action::Graph { ops, .. } => self.add(ops, true),
                Action::Record { .. }
                | Action::Wait { .. }
                | Action::Signal(_)
                | Action::Await(_) => {}
            }
        }
    }
}

/// How many times the calls do the very same, each time with kernels among them.
fn repetitions<'s>(calls: &[TracedCall<'s>]) -> usize {
    let outline = |call: &TracedCall<'s>| {
        let bytes = if let DeviceOp::Memset(memset) = call.op { Some(memset.bytes) } else { None };
        let copy = call.op.as_copy().map(|copy| (copy.direction, copy.bytes));
        (call.op.as_kernel().map(|kernel| (&kernel.name, kernel.work.grid())), copy, bytes)
    };
    let repeats_after = |&length: &usize| {
        calls.len().is_multiple_of(length)
            && calls[..length].iter().any(|call| call.op.is_launch())
            && calls
                .iter()
                .zip(&calls[length..])
                .all(|(first, second)| outline(first) == outline(second))
    };
    (1..calls.len()).find(repeats_after).map_or(1, |length| calls.len() / length)
}

fn bytes_copied(run: &[TracedCall], direction: Direction) -> Bytes {
    let copies = run.iter().filter_map(|call| call.op.as_copy());
    copies.filter(|copy| copy.direction == direction).map(|copy| copy.bytes).sum()
}

/// Copies and memsets within the GPU are kernels too.
fn kernel_of(op: &DeviceOp, profile: &Profile) -> Option<TracedKernel> {
    let by_driver = |bytes: Bytes, traffic: Bytes| {
        let blocks = bytes.get().div_ceil(DRIVER_BYTES_PER_BLOCK).max(1);
        Kernel::grid(0, blocks, DRIVER_THREADS, traffic / profile.gpu.memory_bandwidth)
    };
    let kernel = match op {
        DeviceOp::Kernel(kernel) => kernel.clone(),
        DeviceOp::Collective(part) => {
            let time = part.time.or_else(|| Some(Fabric::of(profile).time(part.exchange()?)))?;
            Kernel { name: part.name.clone(), ..Kernel::opaque(0, part.waiting + time) }
        }
        DeviceOp::Memset(memset) => by_driver(memset.bytes, memset.bytes).named("memset"),
        DeviceOp::Copy(copy) if copy.direction == Direction::DeviceToDevice => {
            by_driver(copy.bytes, copy.bytes * 2).named("d2d copy")
        }
        DeviceOp::Copy(_) | DeviceOp::Callback(_) | DeviceOp::Unexplained(_) => return None,
    };
    let (blocks, threads) = kernel.work.grid().unwrap_or_else(|| profile.gpu.full_grid());
    Some(TracedKernel {
        name: kernel.name.as_deref().map(Into::into),
        class: kernel.class,
        time: kernel.work.time(),
        blocks,
        threads,
        registers: kernel.registers,
        shared_memory: kernel.shared_memory,
    })
}

fn issue_time(run: &[TracedCall], profile: &Profile) -> Time {
    let in_a_loop = |(index, call): (usize, &TracedCall)| {
        let bare = match call.op {
            _ if call.in_graph => Time::ZERO,
            DeviceOp::Unexplained(_) => Time::ZERO,
            DeviceOp::Kernel(_) | DeviceOp::Collective(_) => profile.host.kernel,
            DeviceOp::Copy(_) | DeviceOp::Memset(_) | DeviceOp::Callback(_) => profile.host.copy,
        };
        let time = bare + call.host_time;
        let is_cold = index < COLD_CALLS || call.host_time > LONGEST_COLD_CALL;
        if is_cold { time.min(WARM_CALL.max(bare)) } else { time }
    };
    let later: Vec<Time> = run.iter().enumerate().skip(1).map(in_a_loop).collect();
    // A trace starts at the first call, so it does not show the way there.
    let first = later.iter().copied().max().unwrap_or(WARM_CALL).min(WARM_CALL);
    first + later.into_iter().sum()
}

fn warnings(run: &[TracedCall], runs: usize) -> Vec<String> {
    let mut warnings = Vec::new();
    if runs > 1 {
        warnings.push(format!(
            "The trace does the same work {runs} times, and one of these is taken as the job. If they are all parts of one job, give its sizes with --input and --output."
        ));
    }
    // The first call pays for waking the profiler, on its way back too.
    let long_gaps =
        run.iter().skip(2).map(|call| call.host_time).filter(|&gap| gap > LONGEST_COLD_CALL);
    let own_work: Time = long_gaps.sum();
    if own_work > Time::ZERO {
        warnings.push(format!(
            "The host spends {own_work} on something else between the calls, which is left out. If each chunk needs such work, give it with --host-time."
        ));
    }
    let is_kernel = |call: &TracedCall| call.op.is_launch();
    let among_kernels = run.iter().position(is_kernel).zip(run.iter().rposition(is_kernel));
    if among_kernels
        .is_some_and(|(first, last)| run[first + 1..=last].iter().any(|call| call.after_sync))
    {
        warnings.push(
            "The host waits for the GPU between the kernels. Chunks overlap as predicted only once those waits are gone.".into(),
        );
    }
    if run.iter().any(|call| matches!(call.op, DeviceOp::Copy(copy) if copy.is_pageable())) {
        warnings.push(
            "The traced copies use pageable memory. Pin the data, or tune with --memory pageable,staged.".into(),
        );
    }
    warnings
}
