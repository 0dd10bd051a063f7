//! Findings about the shape of kernels.

use super::{
    FindingKind,
    evidence::{Evidence, Proposal},
};
use crate::{Rewrite, fix::waves::PartialWave};

pub(super) fn partial_wave(evidence: &Evidence) -> Vec<Proposal> {
    let gpu = &evidence.profile.gpu;
    let Some(PartialWave { blocks, room, .. }) =
        evidence.ops.iter().find_map(|op| PartialWave::of(op, gpu, evidence.framework))
    else {
        return Vec::new();
    };
    vec![Proposal {
        kind: FindingKind::PartialWave,
        sites: evidence.sites_where(|op| PartialWave::of(op, gpu, evidence.framework).is_some()),
        cause: format!(
            "The GPU holds {room} of these blocks at once, so a grid of {blocks} ends with a whole wave for {} of them.",
            blocks % room
        ),
        change: format!(
            "Spread the work over a multiple of {room} blocks with a grid-stride loop; cudaOccupancyMaxActiveBlocksPerMultiprocessor gives the number. Let each turn of the loop do one of today's blocks, with its number in place of blockIdx and today's count in place of gridDim, and with __syncthreads() between turns that use shared memory."
        ),
        aside: None,
        fix: Rewrite::WholeWaves,
    }]
}
