//! Gives the GPUs of all processes one numbering. In a trace, each process counts its own from 0.

use super::{Recording, TracedStream, What};
use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

impl Recording {
    /// Processes share a GPU where `identity` gives the same for their numbers of it. `described_as`
    /// finds that GPU among those that the trace describes. It keeps its number if no other has it.
    pub(crate) fn number_gpus<Gpu: Ord + Copy>(
        &mut self,
        identity: impl Fn(u32, u32) -> Gpu,
        described_as: impl Fn(Gpu) -> u32,
    ) {
        let mut wanted: BTreeMap<Gpu, u32> = BTreeMap::new();
        for work in &self.activities {
            let TracedStream { process, device, .. } = work.stream;
            let peer = if let What::Copy { peer, .. } = work.what { peer } else { None };
            for device in peer.into_iter().chain([device]) {
                let number = wanted.entry(identity(process, device)).or_insert(device);
                *number = device.min(*number);
            }
        }
        let mut free: BTreeSet<u32> = wanted.values().copied().collect();
        let mut spare = (0..).filter({
            let taken = free.clone();
            move |number| !taken.contains(number)
        });
        let numbers: BTreeMap<Gpu, u32> = wanted
            .into_iter()
            .filter_map(|(gpu, number)| Some((gpu, free.take(&number).or_else(|| spare.next())?)))
            .collect();

        let described = mem::take(&mut self.gpus);
        let describe = |(&gpu, &number)| Some((number, described.get(&described_as(gpu))?.clone()));
        self.gpus = numbers.iter().filter_map(describe).collect();
        self.renumber(|process, device| {
            numbers.get(&identity(process, device)).copied().unwrap_or(device)
        });
    }

    fn renumber(&mut self, number: impl Fn(u32, u32) -> u32) {
        let in_stream =
            |stream: &mut TracedStream| stream.device = number(stream.process, stream.device);
        for work in &mut self.activities {
            if let What::Copy { peer: Some(peer), .. } = &mut work.what {
                *peer = number(work.stream.process, *peer);
            }
            in_stream(&mut work.stream);
        }
        for (&(process, _), sync) in &mut self.syncs {
            sync.streams_mut().for_each(in_stream);
            sync.device = sync.device.map(|device| number(process, device));
        }
        for (&(process, _), record) in &mut self.memory {
            record.device = number(process, record.device);
        }
        let allocated = mem::take(&mut self.allocated).into_iter();
        self.allocated = allocated
            .map(|((process, device), bytes)| ((process, number(process, device)), bytes))
            .collect();
    }
}
