//! Findings about copies.

use std::collections::BTreeSet;

use lanecast_model::{Bytes, Direction, Kernel, Op, Reason, Site, Time, Unit};

use super::{Cure, Evidence, FindingKind, Suspicion};
use crate::{Rewrite, rewrite::merge::merge_copies};

/// A copy is small while its start-up is over a tenth of its time, and never above this.
const SMALL: Bytes = Bytes::mib(1);
/// A copy is stuck behind another that is at least this many times its size.
const MUCH_LARGER: u64 = 16;

pub(super) fn pageable(evidence: &Evidence) -> Vec<Suspicion> {
    let sites = evidence.sites_where(|op| matches!(op, Op::Copy(copy) if copy.is_pageable()));
    if sites.is_empty() {
        return Vec::new();
    }
    vec![Suspicion {
        kind: FindingKind::PageableCopy,
        sites,
        cause: "The host memory is pageable, so the calling thread stages each copy itself, and a copy from the GPU blocks it until the stream has caught up.".into(),
        change: "Allocate it with cudaMallocHost or pin it with cudaHostRegister (in PyTorch: pin_memory=True and non_blocking=True).".into(),
        cure: Cure::Program(Rewrite::Pinned.apply(evidence.schedule)),
    }]
}

pub(super) fn behind_copy(evidence: &Evidence) -> Vec<Suspicion> {
    let stuck = evidence.waits(&[Reason::Engine, Reason::Queue]).filter(|(small, large)| {
        let crosses_link = matches!(evidence.ops[small.site.index()], Op::Copy(copy) if copy.direction != Direction::DeviceToDevice);
        crosses_link && matches!(large.unit, Unit::CopyEngine(_)) && small.bytes <= SMALL && small.bytes * MUCH_LARGER <= large.bytes
    });
    let stuck: Vec<_> = stuck.collect();
    let Some((small, large)) =
        stuck.iter().max_by_key(|(small, large)| large.end - large.start.max(small.issued))
    else {
        return Vec::new();
    };
    let sites: BTreeSet<Site> = stuck.iter().map(|(small, _)| small.site).collect();
    let mut cured = evidence.schedule.clone();
    cured.edit(|site, op| {
        if let (true, Op::Copy(copy)) = (sites.contains(&site), &op) {
            let mut kernel = Kernel::new(
                copy.stream.0,
                copy.bytes.get().div_ceil(4096).clamp(1, 32),
                256,
                Time::ZERO,
            );
            *(if copy.direction == Direction::HostToDevice {
                &mut kernel.host_read
            } else {
                &mut kernel.host_write
            }) = copy.bytes;
            *op = kernel.into();
        }
    });
    vec![Suspicion {
        kind: FindingKind::CopyBehindCopy,
        cause: format!(
            "A copy engine moves one copy at a time, whatever the streams: {} waits {} behind {} from stream {}.",
            small.bytes,
            large.end - large.start.max(small.issued),
            large.bytes,
            large.stream
        ),
        change: "Move the small data with a kernel that reads or writes mapped pinned memory (cudaHostAllocMapped), which needs no engine.".into(),
        sites,
        cure: Cure::Program(cured),
    }]
}

pub(super) fn small(evidence: &Evidence) -> Vec<Suspicion> {
    let cured = merge_copies(evidence.schedule, SMALL);
    if cured == *evidence.schedule {
        return Vec::new();
    }
    let profile = evidence.profile;
    vec![Suspicion {
        kind: FindingKind::SmallCopies,
        sites: evidence.sites_where(|op| matches!(op, Op::Copy(copy) if copy.bytes < SMALL)),
        cause: format!(
            "Each copy costs the host {} and its engine up to {}, whatever its size, and these move too little to pay for that.",
            profile.host.copy,
            profile.copy.h2d_startup.max(profile.copy.d2h_startup)
        ),
        change: "Lay the data out contiguously and move it with one cudaMemcpyAsync, or with cudaMemcpy2DAsync if it is strided.".into(),
        cure: Cure::Program(cured),
    }]
}
