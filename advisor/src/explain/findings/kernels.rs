//! Findings about the shape of kernels.

use std::collections::BTreeSet;

use lanecast_model::{Gpu, Kernel, Op, Work};

use super::{Cure, Evidence, FindingKind, Suspicion};

pub(super) fn partial_wave(evidence: &Evidence) -> Vec<Suspicion> {
    let (mut cured, mut sites, mut example) = (evidence.schedule.clone(), BTreeSet::new(), None);
    cured.edit(|site, op| {
        let Op::Kernel(kernel) = op else { return };
        if let Some((work, shape)) = in_whole_waves(kernel, &evidence.profile.gpu) {
            kernel.work = work;
            sites.insert(site);
            example.get_or_insert(shape);
        }
    });
    let suspicion = example.map(|(blocks, room)| Suspicion {
        kind: FindingKind::PartialWave,
        sites,
        cause: format!("The GPU holds {room} of these blocks at once, so a grid of {blocks} ends with a whole wave for {} of them.", blocks % room),
        change: format!("Spread the work over a multiple of {room} blocks with a grid-stride loop; cudaOccupancyMaxActiveBlocksPerMultiprocessor gives the number."),
        cure: Cure::Program(cured),
    });
    suspicion.into_iter().collect()
}

/// The same work without a last wave that is under half full, with the old grid and the GPU's room.
fn in_whole_waves(kernel: &Kernel, gpu: &Gpu) -> Option<(Work, (u64, u64))> {
    let (blocks, threads) = kernel.work.shape()?;
    let room = u64::from(gpu.blocks_per_sm_of(kernel).ok()?) * u64::from(gpu.sms);
    let (waves, extra) = (blocks / room, blocks % room);
    if waves == 0 || extra == 0 || extra > room / 2 {
        return None;
    }
    let block_time = match kernel.work {
        Work::Blocks { block_time, .. } => block_time,
        Work::Grid { time, .. } => time.scaled(1.0 / (waves + 1) as f64),
        _ => return None,
    };
    let longer = block_time.scaled(blocks as f64 / (waves * room) as f64);
    Some((Kernel::new(0, waves * room, threads, longer).work, (blocks, room)))
}
