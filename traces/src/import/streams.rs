//! Gives the trace's streams and GPUs their numbers in the schedule.

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{Stream, StreamId};

use crate::recording::{Recording, TracedStream, What};

/// CUPTI's usual number for the legacy default stream of a process's first context.
const USUAL_DEFAULT_STREAM: u32 = 7;

pub(super) struct Streams {
    pub(super) declared: BTreeMap<TracedStream, Stream>,
    devices: Vec<u32>,
}

impl Streams {
    pub(super) fn of(recording: &Recording) -> Self {
        let waiting = recording.syncs.values().filter_map(|sync| sync.stream);
        let mut traced: BTreeSet<TracedStream> =
            recording.activities.iter().map(|activity| activity.stream).collect();
        let contexts: BTreeSet<(u32, u32)> =
            traced.iter().map(|stream| (stream.process, stream.device)).collect();
        traced.extend(waiting.filter(|stream| contexts.contains(&(stream.process, stream.device))));
        let peers = recording.activities.iter().filter_map(|activity| match activity.what {
            What::Copy { peer, .. } => peer,
            What::Kernel { .. } | What::Memset { .. } => None,
        });
        let devices = Vec::from_iter(
            traced.iter().map(|stream| stream.device).chain(peers).collect::<BTreeSet<u32>>(),
        );
        let mut streams = Self { declared: BTreeMap::new(), devices };
        let default = traced.iter().copied().find(|&stream| is_default(stream, recording));
        let mut taken = BTreeSet::from([0]);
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
            let device = streams.device(stream.device).unwrap_or_default();
            streams.declared.insert(stream, declared.on_device(device));
        }
        streams
    }

    pub(super) fn devices(&self) -> u32 {
        self.devices.len() as u32
    }

    /// None for a GPU outside the chosen part.
    pub(super) fn device(&self, traced: u32) -> Option<u32> {
        self.devices.binary_search(&traced).ok().map(|index| index as u32)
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

fn is_default(stream: TracedStream, recording: &Recording) -> bool {
    if recording.default_streams.is_empty() {
        return stream.id == USUAL_DEFAULT_STREAM;
    }
    recording.default_streams.contains(&(stream.process, stream.id))
}
