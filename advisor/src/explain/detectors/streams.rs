//! Findings about streams and the queues that carry them.

use std::collections::BTreeSet;

use lanecast_model::{DeviceOp, MOST_QUEUES, Purpose, Reason, StreamId};

use super::{
    FindingKind,
    evidence::{Evidence, Proposal},
};
use crate::Rewrite;

/// GPUs that run fewer kernels at once than this have one queue, and no setting adds more.
const HYPER_Q_SLOTS: u32 = 32;

pub(super) fn default_stream(evidence: &Evidence) -> Vec<Proposal> {
    let pairs =
        evidence.waits(&[Reason::DefaultStream]).flat_map(|(waiting, awaited)| [waiting, awaited]);
    let sites: BTreeSet<_> =
        pairs.filter(|span| span.stream == StreamId::DEFAULT).map(|span| span.site).collect();
    vec![Proposal {
        kind: FindingKind::DefaultStream,
        sites,
        cause: "Work in the legacy default stream waits for all blocking streams, and they all wait for it.".into(),
        change: "Launch it into a stream of its own, create the others with cudaStreamNonBlocking, or compile with --default-stream per-thread. Its waits then go, so order any streams that share data with cudaEventRecord and cudaStreamWaitEvent.".into(),
        aside: None,
        fix: Rewrite::OwnStream,
    }]
}

pub(super) fn shared_queue(evidence: &Evidence) -> Vec<Proposal> {
    let count = evidence.profile.queues.count;
    if count >= MOST_QUEUES || evidence.profile.kernel.slots < HYPER_Q_SLOTS {
        return Vec::new();
    }

    vec![Proposal {
        kind: FindingKind::SharedQueue,
        sites: evidence.waits(&[Reason::Queue]).map(|(waiting, _)| waiting.site).collect(),
        cause: format!(
            "The streams share {count} hardware queues, and an operation that waits for its own stream blocks those behind it."
        ),
        change: format!("Set CUDA_DEVICE_MAX_CONNECTIONS={MOST_QUEUES} before CUDA starts."),
        aside: None,
        fix: Rewrite::MoreQueues,
    }]
}

pub(super) fn issue_order(evidence: &Evidence) -> Vec<Proposal> {
    let held = evidence.waits(&[Reason::Queue, Reason::DelayedSignal, Reason::Engine]);
    let sites: BTreeSet<_> = held.map(|(waiting, _)| waiting.site).collect();
    let changes = [
        (
            Rewrite::DepthFirst,
            "Issue depth first: all the calls for one chunk in its stream, and then the next chunk. Keep the order within each stream, and each cudaStreamWaitEvent after its cudaEventRecord.",
        ),
        (
            Rewrite::BreadthFirst,
            "Issue breadth first: the first call of every stream, then the second of every stream, and so on. Give each stream buffers of its own, on the host too, and keep each cudaStreamWaitEvent after its cudaEventRecord.",
        ),
    ];
    let reordered = changes.into_iter().map(|(order, change)| Proposal {
        kind: FindingKind::IssueOrder,
        sites: sites.clone(),
        cause: "The GPU takes work in the order of issue, and in this order work that is ready waits behind work that is not.".into(),
        change: change.into(),
        aside: None,
        fix: order,
    });
    reordered.chain(late_inputs(evidence)).collect()
}

/// Where one stream both copies and computes, nothing overlaps.
fn late_inputs(evidence: &Evidence) -> Vec<Proposal> {
    let is_large = |work: &DeviceOp| {
        work.is_host_copy() && work.host_bytes() > evidence.profile.copy.inline_idle
    };
    let sites = evidence.sites_where(|op| op.work().is_some_and(is_large));
    let copies = || sites.iter().filter_map(|site| evidence.ops[site.index()].work());
    let streams: BTreeSet<StreamId> = copies().map(DeviceOp::stream).collect();
    let devices: BTreeSet<u32> =
        streams.iter().map(|&id| evidence.schedule.stream(id).device).collect();
    if streams.len() > devices.len() {
        return Vec::new();
    }
    // Pageable memory holds the host for the whole copy, so it must be pinned first.
    let can_leave = |wanted| {
        copies().any(|work| {
            work.purpose() == wanted && !matches!(work, DeviceOp::Copy(copy) if copy.is_pageable())
        })
    };
    let proposal = |fix, change: &str| Proposal {
        kind: FindingKind::IssueOrder,
        sites: sites.clone(),
        cause:
            "Copies are issued into the stream that computes, so they and the kernels take turns."
                .into(),
        change: change.into(),
        aside: None,
        fix,
    };
    let inputs = can_leave(Purpose::Input).then(|| proposal(Rewrite::Prefetch, "Prefetch: copy into two alternating buffers on a second stream. With cudaStreamWaitEvent, make the kernels wait for their copy, and each copy for the kernels that last used its buffer. A copy of what the GPU has written must also wait for that write."));
    let both = can_leave(Purpose::Output).then(|| proposal(Rewrite::Overlap, "Give each direction its own stream and two alternating buffers. With cudaStreamWaitEvent, make each user of a buffer wait for the one before. Wait for the output stream before the host reads a result, and make any copy of a result back to the GPU wait for it too."));
    inputs.into_iter().chain(both).collect()
}
