//! Reads from a trace what launches cost on its machine, and how soon its kernels follow each other.

use std::collections::HashMap;

use lanecast_model::{Profile, Time};

use crate::{
    import::{
        clock::{LONGEST_LATENCY, duration},
        device_ops::LAUNCH_IN_KERNEL_TIME,
        overhead::median,
        steps::Step,
    },
    recording::{CallKind, Recording},
};

/// Fewer cases than this say little.
const LEAST_CASES: usize = 16;
/// A program launches few graphs, and the gaps between them vary little.
const LEAST_GRAPHS: usize = 3;

#[derive(Default)]
struct Observed {
    launches: Vec<i64>,
    /// From the return of a launch into an idle stream to the start of its kernel.
    starts: Vec<i64>,
    /// Before a kernel that was queued well before the one ahead of it ended.
    gaps: Vec<i64>,
    graph_gaps: Vec<i64>,
    /// Before a graph that was queued in the same way.
    before_graphs: Vec<i64>,
}

pub(super) fn set(profile: &mut Profile, ranks: &[(&Recording, &[Step])]) {
    let mut observed = Observed::default();
    ranks.iter().for_each(|(recording, steps)| observe(recording, steps, &mut observed));
    let Observed { launches, starts, gaps, graph_gaps, before_graphs } = observed;
    let Profile { host, kernel, queues, .. } = profile;
    if let Some(launch) = median(launches.into_iter()).filter(|&nanos| nanos >= 1.0) {
        // Slower calls count as the program's own time, where the profiler's part can be taken out.
        host.kernel = host.kernel.min(duration(launch as i64));
    }
    for (latency, gaps) in [(&mut kernel.latency, gaps), (&mut kernel.graph_latency, graph_gaps)] {
        *latency = usual(&gaps, LEAST_CASES).map_or(*latency, |gap| gap + LAUNCH_IN_KERNEL_TIME);
    }
    if let Some(gap) = usual(&before_graphs, LEAST_GRAPHS) {
        kernel.graph_startup = gap + LAUNCH_IN_KERNEL_TIME - kernel.graph_latency;
    }
    if let Some(start) = usual(&starts, LEAST_CASES) {
        queues.submit_latency = start + LAUNCH_IN_KERNEL_TIME - kernel.latency;
    }
}

/// The mean, so that the sum comes out right. Longer waits are accounted for one by one.
fn usual(nanos: &[i64], least_cases: usize) -> Option<Time> {
    let short: Vec<f64> = nanos
        .iter()
        .filter(|nanos| nanos.abs() < LONGEST_LATENCY)
        .map(|&nanos| nanos as f64)
        .collect();
    (short.len() >= least_cases)
        .then(|| duration((short.iter().sum::<f64>() / short.len() as f64) as i64))
}

fn observe(recording: &Recording, steps: &[Step], observed: &mut Observed) {
    let mut last_work = HashMap::new();
    for step in steps {
        let work = step.activities(recording);
        let (Some(first), Some(last)) = (work.first(), work.last()) else { continue };
        let ahead = last_work.insert(first.stream, last);
        let queued_behind = ahead
            .filter(|ahead| ahead.is_kernel() && step.time.end + LONGEST_LATENCY < ahead.time.end);
        let gap = queued_behind.map(|ahead| first.time.start - ahead.time.end);
        if step.kind == CallKind::GraphLaunch {
            observed.before_graphs.extend(gap);
            let gaps = work.windows(2).map(|pair| pair[1].time.start - pair[0].time.end);
            observed.graph_gaps.extend(gaps.filter(|&gap| gap >= 0));
            continue;
        }
        if !first.is_kernel() {
            continue;
        }
        let is_called = step.function.is_some();
        if is_called {
            observed.launches.push(step.time.end - step.time.start);
        }
        observed.gaps.extend(gap);
        if is_called && ahead.is_some_and(|ahead| ahead.time.end < step.time.end) {
            observed.starts.push(first.time.start - step.time.end);
        }
    }
}
