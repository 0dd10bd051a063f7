//! Finds the first uses of code that a trace does not mark as such, or marks only in part.
//!
//! A kernel's first launch loads its module, and its library may first set itself up. That shows as
//! a call that is far slower than its *twins*, the later launches of the same kernel. cuDNN also plans
//! anew for each shape, so a launch is held against those with the same grid too.

use super::{overhead::median, steps::Step};
use crate::recording::{CallKind, Pause, PauseKind, Recording, ScopeKind, What};
use std::{collections::BTreeSet, ops::Range};

use foldhash::HashMap;

/// A first call takes over this many times as long as any twin.
const FAR_SLOWER: i64 = 10;
/// It also takes this many nanoseconds more, which cold caches alone do not cost.
const LEAST_EXTRA: i64 = 2_000_000;
/// The same without twins, and for a trace's very first call, in which the profiler wakes up,
/// unless the trace marks some loading there.
const LEAST_EXTRA_ALONE: i64 = 20_000_000;

struct Launch {
    thread: u64,
    blocks: u64,
    /// From the start of its operator, or else of its call.
    time: Range<i64>,
    /// The part of that in which it waited for the GPU.
    blocked: i64,
    /// How long its kernel then waited on the GPU.
    queued: i64,
}

impl Launch {
    fn length(&self) -> i64 {
        self.time.end - self.time.start
    }
}

/// Adds a pause for each.
pub(super) fn mark(recording: &mut Recording, steps: &[Step]) {
    let kind = PauseKind::FirstUse(recording.names.add("First call"));
    let mut by_kernel = launches(recording, steps);
    let earliest = by_kernel.values().map(|all| all[0].time.start).min();
    let mut found = BTreeSet::new();
    for all in by_kernel.values_mut() {
        found.extend(first_uses(all, earliest, recording));
        all.sort_by_key(|launch| launch.blocks);
        // A kernel with one grid has just been looked at whole.
        let by_grid = all
            .chunk_by(|a, b| a.blocks == b.blocks)
            .filter(|same| (2..all.len()).contains(&same.len()));
        found.extend(by_grid.flat_map(|same| first_uses(same, earliest, recording)));
    }
    let pauses = found.into_iter().map(|(start, end, thread)| Pause {
        thread: Some(thread),
        time: start..end,
        kind,
    });
    recording.pauses.extend(pauses);
}

/// The start, end and thread of each among `alike` launches. Besides the first launch, one in which
/// code is loaded can be one, as a library may set up a later kernel before it.
fn first_uses(
    alike: &[Launch],
    earliest: Option<i64>,
    recording: &Recording,
) -> Vec<(i64, i64, u64)> {
    let loads = |launch: &Launch| {
        launch.length() > LEAST_EXTRA
            && paused(recording, &launch.time, |kind| matches!(kind, PauseKind::FirstUse(_))) > 0
    };
    let (loading, twins): (Vec<_>, Vec<_>) = alike[1..].iter().partition(|launch| loads(launch));
    let lengths = || twins.iter().map(|twin| twin.length());
    let (usual, longest) =
        (median(lengths()).map_or(0, |nanos| nanos as i64), lengths().max().unwrap_or(0));
    let is_slow = |launch: &&Launch| {
        let stalled = paused(recording, &launch.time, |kind| kind == PauseKind::Profiler);
        let extra = launch.length() - usual - launch.blocked - stalled;
        let is_alone = twins.is_empty() || Some(launch.time.start) == earliest;
        let least = if is_alone && !loads(launch) { LEAST_EXTRA_ALONE } else { LEAST_EXTRA };
        // A launch that is held up by a full queue is still queued for long after.
        extra > least.max(FAR_SLOWER * longest).max(launch.queued)
    };
    let slow = [&alike[0]].into_iter().chain(loading).filter(is_slow);
    slow.map(|Launch { time, thread, .. }| (time.start, time.end - usual, *thread)).collect()
}

/// By the kernel's name, in order of time.
fn launches<'r>(recording: &'r Recording, steps: &[Step]) -> HashMap<&'r str, Vec<Launch>> {
    let mut operators: Vec<_> =
        recording.scopes.iter().filter(|scope| scope.kind == ScopeKind::Operator).collect();
    operators
        .dedup_by(|inner, outer| inner.thread == outer.thread && inner.time.start < outer.time.end);
    let entered = |step: &Step| {
        let earlier = &operators[..operators.partition_point(|scope| {
            (scope.thread, scope.time.start) <= (step.thread, step.time.start)
        })];
        let around = earlier
            .last()
            .filter(|scope| scope.thread == step.thread && step.time.start < scope.time.end);
        around.map_or(step.time.start, |scope| scope.time.start)
    };

    let mut by_kernel: HashMap<_, Vec<_>> = HashMap::default();
    // By thread: the end of its last launch, and its waits since.
    let mut threads: HashMap<u64, (i64, Vec<&Range<i64>>)> = HashMap::default();
    for step in steps {
        let (reached, waits) = threads.entry(step.thread).or_insert((i64::MIN, Vec::new()));
        waits.extend(step.is_sync().then_some(&step.time));
        if let [work] = step.activities(recording)
            && let What::Kernel { name, blocks, .. } = &work.what
            && step.kind == CallKind::Launch
        {
            let time = entered(step).max(std::mem::replace(reached, step.time.end))..step.time.end;
            let blocked = waits.drain(..).map(|wait| overlap(wait, &time)).sum();
            let queued = work.time.start - time.end;
            let launch = Launch { thread: step.thread, blocks: *blocks, blocked, queued, time };
            by_kernel.entry(&**name).or_default().push(launch);
        }
    }
    by_kernel
}

fn paused(recording: &Recording, time: &Range<i64>, counts: fn(PauseKind) -> bool) -> i64 {
    let pauses = recording.pauses.iter().filter(|pause| counts(pause.kind));
    pauses.map(|pause| overlap(&pause.time, time)).sum()
}

fn overlap(a: &Range<i64>, b: &Range<i64>) -> i64 {
    (a.end.min(b.end) - a.start.max(b.start)).max(0)
}
