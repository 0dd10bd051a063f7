//! Findings about the host's calls.

use std::collections::BTreeSet;

use lanecast_model::{
    Error, Op, Schedule, Site, Time,
    internal::{Cursor, DeviceOp, Program, Step, shortened},
};

use super::{Cure, Evidence, FindingKind, Suspicion};
use crate::rewrite::graph;

/// Longer host work between launches is the program's own, and a graph would not remove it.
const LONGEST_DISPATCH: Time = Time::from_nanos(200_000);

pub(super) fn launch_bound(evidence: &Evidence) -> Vec<Suspicion> {
    let profile = evidence.profile;
    vec![Suspicion {
        kind: FindingKind::LaunchBound,
        sites: evidence.sites_where(|op| matches!(op, Op::Kernel(_))),
        cause: format!(
            "Each launch costs the host {} and the code around it, and leaves a gap of {}; the kernels are too short to hide that.",
            profile.host.kernel, profile.kernel.latency
        ),
        change: "Capture the launches in a graph (cudaStreamBeginCapture; in PyTorch, torch.cuda.graph), or fuse kernels.".into(),
        cure: Cure::Program(graph::capture(evidence.schedule, LONGEST_DISPATCH)),
    }]
}

pub(super) fn needless_sync(evidence: &Evidence) -> Vec<Suspicion> {
    let sites = needless(evidence.schedule).unwrap_or_default();
    let mut cured = evidence.schedule.clone();
    cured.edit(|site, op| match op {
        _ if !sites.contains(&site) => {}
        Op::Copy(copy) => copy.blocking = false,
        _ => *op = Op::Host(Time::ZERO),
    });
    vec![Suspicion {
        kind: FindingKind::NeedlessSync,
        sites,
        cause: "The host waits for the GPU and then uses no result, so the GPU runs dry before the next call.".into(),
        change: "Drop the synchronisation and use cudaMemcpyAsync. Where it ordered two streams, use cudaStreamWaitEvent.".into(),
        cure: Cure::Unordered(cured),
    }]
}

/// The waits that more device work follows, but for those after which the host takes up a result.
fn needless(schedule: &Schedule) -> Result<BTreeSet<Site>, Error> {
    let short = shortened(schedule, 1000);
    let program = Program::compile(&short)?;
    let (mut followed, mut needed) = (BTreeSet::new(), BTreeSet::new());
    for thread in program.threads() {
        let (mut open, mut has_result) = (Vec::new(), false);
        for call in Cursor::of_thread(&program, thread).map(|id| &program.calls[id]) {
            match call.step {
                Step::Issue { work, .. } => {
                    followed.extend(open.drain(..));
                    has_result |= work.gives_result();
                    if matches!(work, DeviceOp::Copy(copy) if copy.blocking) {
                        open.push(call.site);
                    }
                }
                Step::Sync(_) => open.push(call.site),
                Step::Compute(_) if has_result && !open.is_empty() => {
                    needed.extend(open.drain(..));
                    // A sync on one of several streams leaves the others' results to come.
                    has_result = program.lanes.len() > 1;
                }
                Step::Signal(_) => needed.extend(open.drain(..)),
                Step::Compute(_)
                | Step::Record { .. }
                | Step::Wait { .. }
                | Step::Await(_)
                | Step::Fork(_)
                | Step::Join(_) => {}
            }
        }
    }
    Ok(&followed - &needed)
}
