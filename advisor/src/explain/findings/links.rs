//! Findings about links that transfers share.

use std::collections::BTreeSet;

use lanecast_model::{Direction, Op, Site};

use super::{Cure, Evidence, FindingKind, Suspicion};

/// Every link loses a little when it is used both ways. Below this share it is worth knowing.
const POOR_DUPLEX: f64 = 0.6;

pub(super) fn shared(evidence: &Evidence) -> Vec<Suspicion> {
    let devices: BTreeSet<u32> = evidence.timeline.spans.iter().map(|span| span.device).collect();
    let suspicion = |name: &String| {
        let mut cured = evidence.profile.clone();
        cured.shared.remove(name);
        let (cause, change) = if devices.len() > 1 {
            (
                format!(
                    "Several GPUs move data at once through the link `{name}`, which cannot carry their sum."
                ),
                "Choose GPUs that do not share it (`nvidia-smi topo -m`, CUDA_VISIBLE_DEVICES), or copy once and pass the data on with cudaMemcpyPeerAsync. The saving is that of a link each.",
            )
        } else {
            (
                format!(
                    "The GPU's own link could carry more, but its traffic is bound by `{name}`."
                ),
                "No order of calls cures this: keep data on the GPU, so that less of it crosses. The saving is that of a machine without this limit.",
            )
        };
        Suspicion {
            kind: FindingKind::SharedLink,
            sites: transfers(evidence),
            cause,
            change: change.into(),
            cure: Cure::Machine(cured.into()),
        }
    };
    evidence.profile.shared.keys().map(suspicion).collect()
}

pub(super) fn duplex(evidence: &Evidence) -> Vec<Suspicion> {
    let link = &evidence.profile.link;
    let both_ways =
        link.d2h().scaled(link.read_weight / (1.0 + link.read_requests * link.read_weight));
    if both_ways > link.h2d().scaled(POOR_DUPLEX) {
        return Vec::new();
    }
    let mut cured = evidence.profile.clone();
    cured.link.read_requests = 0.0;
    vec![Suspicion {
        kind: FindingKind::SharedLink,
        sites: transfers(evidence),
        cause: format!(
            "Both directions share the link: a copy to the GPU sends its read requests behind the data coming back, and falls from {} to {both_ways}.",
            link.h2d()
        ),
        change: "No order of calls cures this: bring less data back, or hold cudaMemcpyAsync to the host until urgent inputs are in. The saving is that of independent directions.".into(),
        cure: Cure::Machine(cured.into()),
    }]
}

fn transfers(evidence: &Evidence) -> BTreeSet<Site> {
    evidence.sites_where(|op| match op {
        Op::Copy(copy) => copy.direction != Direction::DeviceToDevice || copy.to_device.is_some(),
        Op::Kernel(kernel) => !(kernel.host_read + kernel.host_write).is_zero(),
        _ => false,
    })
}
