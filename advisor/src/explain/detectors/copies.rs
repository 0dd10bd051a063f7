//! Findings about copies.

use lanecast_model::{Bytes, Framework, Op, Transfer, shown_streams, simulate};

use super::{
    FindingKind,
    evidence::{Evidence, Proposal},
};
use crate::{
    Rewrite,
    fix::{blocks, by_kernel, merge},
};

pub(super) fn pageable(evidence: &Evidence) -> Vec<Proposal> {
    let is_staged = |op: &Op| op.copy().is_some_and(|copy| copy.is_pageable());
    let cause = if evidence.profile.link.direct_pageable {
        "The host memory is pageable. This GPU reaches it directly, but a little more slowly, and the calling thread waits for each copy."
    } else {
        "The host memory is pageable, so the calling thread stages each copy itself, and a copy from the GPU blocks it until the stream has caught up."
    };
    vec![Proposal {
        kind: FindingKind::PageableCopy,
        sites: evidence.sites_where(is_staged),
        cause: cause.into(),
        change: "Allocate it with cudaMallocHost or pin it with cudaHostRegister. cudaMemcpyAsync then returns before it has used that memory, so wait with cudaStreamSynchronize before the host reads a result, or refills or frees a source.".into(),
        aside: cost_of_pinning(evidence),
        fix: Rewrite::Pinned,
    }]
}

/// Only a declared buffer shows whether memory is used again. Where none does, the cost is told.
fn cost_of_pinning(evidence: &Evidence) -> Option<String> {
    let is_unknown =
        |copy: &Transfer| copy.is_pageable() && copy.reads.is_empty() && copy.writes.is_empty();
    // A loader keeps its pinned memory by itself.
    let copies = evidence.ops.iter().filter(|op| !op.is_loop_code()).filter_map(|op| op.copy());
    let sizes = copies.filter(|copy| is_unknown(copy)).map(|copy| copy.bytes);
    let (largest, costs): (Bytes, _) = (sizes.max()?, &evidence.profile.allocation);
    let time = costs.pinning_for_once(largest);
    Some(format!("Keep it pinned, as pinning {largest} for each copy would cost {time}."))
}

pub(super) fn behind_copy(evidence: &Evidence) -> Vec<Proposal> {
    let stuck = by_kernel::stuck(&evidence.ops, evidence.timeline);
    let Some((small, large)) =
        stuck.iter().max_by_key(|(small, large)| large.end - large.start.max(small.issued))
    else {
        return Vec::new();
    };
    vec![Proposal {
        kind: FindingKind::CopyBehindCopy,
        cause: format!(
            "A copy engine moves one copy at a time, whatever the streams: {} waits {} behind {} from stream {}.",
            small.bytes,
            large.end - large.start.max(small.issued),
            large.bytes,
            shown_streams(evidence.schedule)(large.stream)
        ),
        change: "Move the small data with a kernel that reads or writes mapped pinned memory (cudaHostAllocMapped), which needs no engine. Launch it in the copy's stream, and wait for it before the host reads or refills that memory.".into(),
        sites: stuck.iter().map(|(small, _)| small.site).collect(),
        aside: None,
        fix: Rewrite::CopyByKernel,
    }]
}

pub(super) fn small(evidence: &Evidence) -> Vec<Proposal> {
    let profile = evidence.profile;
    let is_small =
        |op: &Op| op.copy().is_some_and(|copy| merge::is_joinable(copy, evidence.schedule));
    let sites = evidence.sites_where(is_small);
    if sites.is_empty() {
        return Vec::new();
    }
    vec![Proposal {
        kind: FindingKind::SmallCopies,
        sites,
        cause: format!(
            "Each copy costs the host {} and its engine up to {}, whatever its size, and these move too little to pay for that.",
            profile.host.copy,
            profile.copy.h2d_startup.max(profile.copy.d2h_startup)
        ),
        change: "Lay the data out contiguously and move it with one cudaMemcpyAsync, or with cudaMemcpy2DAsync if it is strided. Copy no gaps between the pieces, as they would overwrite what lies there, and give a piece that is used between two copies a copy of its own.".into(),
        aside: gain_of_batching(evidence),
        fix: Rewrite::MergeCopies,
    }]
}

pub(super) fn batched(evidence: &Evidence) -> Vec<Proposal> {
    let is_small = |copy: &Transfer| blocks::is_batch(copy) && copy.part() < merge::SMALL;
    let sites_where = |applies: &dyn Fn(&Transfer) -> bool| {
        evidence.sites_where(|op| op.copy().is_some_and(|copy| is_small(copy) && applies(copy)))
    };
    let profile = evidence.profile;
    let by_kernel = Proposal {
        kind: FindingKind::SmallCopies,
        sites: sites_where(&|copy| blocks::kernels_reach(copy, profile)),
        cause: format!(
            "A batched call costs the host {} for each piece. On an idle stream, the host also writes input pieces of up to {} into the commands itself.",
            profile.host.piece, profile.copy.inline_idle
        ),
        change: format!(
            "Write the blocks' addresses into a table in pinned memory, and move them with one kernel in the copy's stream. Give it up to {} thread blocks of {} threads. Each takes one entry after another, and copies 16 bytes with each thread, or single bytes where an address or the size is no multiple of 16.",
            blocks::GATHERING_BLOCKS,
            by_kernel::THREADS
        ),
        aside: None,
        fix: Rewrite::BlocksByKernel,
    };
    let by_calls = Proposal {
        kind: FindingKind::SmallCopies,
        sites: sites_where(&Transfer::is_pageable),
        cause: format!(
            "With pageable memory, the driver stages a batch piece by piece on another thread, at {} each.",
            profile.staging.round_trip
        ),
        change: "Move each block with a cudaMemcpyAsync of its own, in the same stream.".into(),
        aside: None,
        fix: Rewrite::SplitBatches,
    };
    vec![by_kernel, by_calls]
}

fn gain_of_batching(evidence: &Evidence) -> Option<String> {
    if evidence.framework != Framework::Cuda {
        return None;
    }
    let batched = Rewrite::BatchCopies.made_of(evidence.schedule, evidence.profile).ok()?;
    let before = evidence.timeline.outcome.total;
    let after = simulate(&batched, evidence.profile).ok()?.total;
    let percent = ((before - after).ratio(before) * 100.0).round();
    (percent > 0.0).then(|| {
        format!("If the data must stay where it is, one cudaMemcpyBatchAsync in a stream of your own saves {percent}% (--rewrite batch-copies; it needs CUDA 12.8).")
    })
}
