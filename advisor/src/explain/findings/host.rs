//! Findings about the host's calls.

use std::collections::BTreeSet;

use lanecast_model::{
    Direction, Op, Schedule, Site, Time,
    internal::shortened,
    program::{Call, Cursor, Program},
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
fn needless(schedule: &Schedule) -> Option<BTreeSet<Site>> {
    let short = shortened(schedule, 1000);
    let program = Program::compile(&short).ok()?;
    let (mut followed, mut needed) = (BTreeSet::new(), BTreeSet::new());
    for &entry in &program.entries {
        let (mut cursor, mut open, mut has_result) = (Cursor::new(entry), Vec::new(), false);
        while let Some(at) = cursor.advance(&program.code) {
            let instruction = &program.code[at];
            match instruction.call {
                Call::Copy { copy, .. } => {
                    followed.extend(open.drain(..));
                    has_result |= copy.direction == Direction::DeviceToHost;
                    open.extend(copy.blocking.then_some(instruction.site));
                }
                Call::Kernel { kernel, .. } => {
                    followed.extend(open.drain(..));
                    has_result |= !kernel.host_write.is_zero();
                }
                Call::SyncStream { .. } | Call::SyncEvent { .. } | Call::SyncDevice { .. } => {
                    open.push(instruction.site)
                }
                Call::Host { .. } if has_result && !open.is_empty() => {
                    needed.extend(open.drain(..));
                    // A sync on one of several streams leaves the others' results to come.
                    has_result = program.lanes.len() > 1;
                }
                Call::Signal { .. } => needed.extend(open.drain(..)),
                _ => {}
            }
        }
    }
    Some(&followed - &needed)
}
