//! Gives the trace's streams and GPUs their numbers in the schedule.

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{Stream, StreamId};

use crate::{
    job::Member,
    recording::{Recording, TracedStream, What},
};

/// CUPTI's usual number for the legacy default stream of a process's first context.
const USUAL_DEFAULT_STREAM: u32 = 7;

/// Those of one rank.
pub(super) struct Streams {
    pub(super) declared: BTreeMap<TracedStream, Stream>,
    /// By their numbers in the trace.
    devices: BTreeMap<u32, u32>,
    /// The first of the rank's own GPUs.
    pub(super) home: u32,
    /// No stream of any rank has a higher number.
    pub(super) highest: u32,
}

impl Streams {
    pub(super) fn of_each(members: &[&Member]) -> Vec<Self> {
        let mut taken = BTreeSet::from([0]);
        let mut all = Vec::new();
        for (member, (home, devices)) in members.iter().zip(number_gpus(members)) {
            let mut streams = Self { declared: BTreeMap::new(), devices, home, highest: 0 };
            // A schedule has one default stream.
            streams.declare(&member.recording, all.is_empty(), &mut taken);
            all.push(streams);
        }
        let highest = taken.last().copied().unwrap_or(0);
        all.iter_mut().for_each(|streams| streams.highest = highest);
        all
    }

    pub(super) fn gpus_of_all(all: &[Self]) -> u32 {
        all.iter().flat_map(Self::devices).max().map_or(0, |last| last + 1)
    }

    fn declare(&mut self, recording: &Recording, has_default: bool, taken: &mut BTreeSet<u32>) {
        let waiting = recording.syncs.values().filter_map(|sync| sync.stream);
        let mut traced: BTreeSet<TracedStream> =
            recording.activities.iter().map(|activity| activity.stream).collect();
        let contexts: BTreeSet<(u32, u32)> =
            traced.iter().map(|stream| (stream.process, stream.device)).collect();
        traced.extend(waiting.filter(|stream| contexts.contains(&(stream.process, stream.device))));
        let default =
            traced.iter().copied().find(|&stream| has_default && is_default(stream, recording));
        for stream in traced {
            let mut declared = if Some(stream) == default {
                Stream::new(0)
            } else {
                // Streams keep their numbers, unless processes use the same ones.
                let number = (stream.id..=u32::MAX)
                    .chain(1..)
                    .find(|&number| taken.insert(number))
                    .unwrap_or_default();
                let flags = recording.flags.get(&(stream.process, stream.id));
                let mut declared =
                    Stream::new(number).with_priority(flags.map_or(0, |flags| flags.priority));
                let shares_context = |default: TracedStream| {
                    (default.process, default.device) == (stream.process, stream.device)
                };
                // PyTorch, whose traces have no flags, creates only non-blocking streams.
                declared.non_blocking = !(flags.is_some_and(|flags| flags.blocking)
                    && default.is_some_and(shares_context));
                declared
            };
            declared.recorded_as = Some(stream.id).filter(|&recorded| recorded != declared.id.0);
            let device = self.device(stream.device).unwrap_or_default();
            self.declared.insert(stream, declared.on_device(device));
        }
    }

    /// The GPUs that the rank uses.
    pub(super) fn devices(&self) -> impl ExactSizeIterator<Item = u32> {
        self.devices.values().copied()
    }

    /// None for a GPU outside the chosen part.
    pub(super) fn device(&self, traced: u32) -> Option<u32> {
        self.devices.get(&traced).copied()
    }

    /// None for a stream outside the chosen part.
    pub(super) fn number(&self, stream: TracedStream) -> Option<u32> {
        self.declared.get(&stream).map(|stream| stream.id.0)
    }

    /// The streams that work in `stream` waits for by the default stream's rule.
    pub(super) fn tied_to(&self, stream: TracedStream) -> impl Iterator<Item = TracedStream> {
        let own = self.declared.get(&stream).filter(|own| !own.non_blocking);
        let others = own.into_iter().flat_map(|own| {
            self.declared.iter().filter(move |(_, other)| {
                !other.non_blocking
                    && (own.id == StreamId::DEFAULT) != (other.id == StreamId::DEFAULT)
            })
        });
        others.map(|(&traced, _)| traced)
    }
}

/// For each member, its first GPU, and the numbers of all that it uses. In a job, each rank's own GPUs follow
/// each other, the busiest first.
fn number_gpus(members: &[&Member]) -> Vec<(u32, BTreeMap<u32, u32>)> {
    let busiest = |member: &Member| {
        member.recording.home_gpus().into_values().next().filter(|_| members.len() > 1)
    };
    let homes = Vec::from_iter(members.iter().map(|member| Some((member.file, busiest(member)?))));
    let used = Vec::from_iter(members.iter().map(|member| used_gpus(&member.recording)));
    let (mut in_order, mut firsts) = (Vec::new(), Vec::new());
    for ((member, home), used) in members.iter().zip(&homes).zip(&used) {
        firsts.push(in_order.len() as u32);
        in_order.extend(*home);
        for gpu in used.iter().map(|&device| (member.file, device)) {
            if !homes.contains(&Some(gpu)) && !in_order.contains(&gpu) {
                in_order.push(gpu);
            }
        }
    }
    let numbers = |((member, used), first): ((&&Member, BTreeSet<u32>), u32)| {
        let own = (0..)
            .zip(&in_order)
            .filter(|(_, (file, device))| *file == member.file && used.contains(device));
        (first, own.map(|(number, &(_, device))| (device, number)).collect())
    };
    members.iter().zip(used).zip(firsts).map(numbers).collect()
}

fn used_gpus(recording: &Recording) -> BTreeSet<u32> {
    let mut used = BTreeSet::new();
    for work in &recording.activities {
        let peer = if let What::Copy { peer, .. } = work.what { peer } else { None };
        used.extend(peer.into_iter().chain([work.stream.device]));
    }
    used
}

fn is_default(stream: TracedStream, recording: &Recording) -> bool {
    if recording.default_streams.is_empty() {
        return stream.id == USUAL_DEFAULT_STREAM;
    }
    recording.default_streams.contains(&(stream.process, stream.id))
}
