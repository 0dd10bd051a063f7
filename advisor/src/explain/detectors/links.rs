//! Findings about links that transfers share.

use std::collections::BTreeSet;

use lanecast_model::{DeviceOp, Site};

use super::{
    FindingKind,
    evidence::{Evidence, Proposal},
};
use crate::{Rewrite, usage::carried};

/// Every link loses a little when it is used both ways. Below this share it is worth knowing.
const POOR_DUPLEX: f64 = 0.6;

pub(super) fn shared(evidence: &Evidence) -> Vec<Proposal> {
    let devices: BTreeSet<u32> = evidence.timeline.spans.iter().map(|span| span.device).collect();
    let shared = evidence.timeline.links.iter().filter(|link| link.shared);
    let busiest = shared.max_by_key(|link| carried(link, &evidence.timeline.skips));
    let names = evidence.profile.shared.keys();
    let matching = names.filter(|name| busiest.is_some_and(|link| link.name.starts_with(*name)));
    let proposal = |name: &String| {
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
        Proposal {
            kind: FindingKind::SharedLink,
            sites: transfers(evidence),
            cause,
            change: change.into(),
            aside: None,
            fix: Rewrite::OwnLinks,
        }
    };
    matching.max_by_key(|name| name.len()).map(proposal).into_iter().collect()
}

pub(super) fn duplex(evidence: &Evidence) -> Vec<Proposal> {
    let link = &evidence.profile.link;
    let both_ways =
        link.d2h().scaled(link.read_weight / (1.0 + link.read_requests * link.read_weight));
    if both_ways > link.h2d().scaled(POOR_DUPLEX) {
        return Vec::new();
    }

    vec![Proposal {
        kind: FindingKind::SharedLink,
        sites: transfers(evidence),
        cause: format!(
            "Both directions share the link: a copy to the GPU sends its read requests behind the data coming back, and falls from {} to {both_ways}.",
            link.h2d()
        ),
        change: "No order of calls cures this: bring less data back, or hold cudaMemcpyAsync to the host until urgent inputs are in. The saving is that of independent directions.".into(),
        aside: None,
        fix: Rewrite::IndependentDirections,
    }]
}

fn transfers(evidence: &Evidence) -> BTreeSet<Site> {
    let uses_link = |work: &DeviceOp| {
        work.is_host_copy() || !work.host_bytes().is_zero() || work.peer().is_some()
    };
    evidence.sites_where(|op| op.work().is_some_and(uses_link))
}
