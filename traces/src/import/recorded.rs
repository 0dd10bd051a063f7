//! Builds the program as it was recorded, and checks it against its trace.

use lanecast_model::{MOST_QUEUES, Time, simulate};

use super::{
    causes::Reading,
    caveats,
    clock::duration,
    device_ops::DeviceOps,
    draft::{Correction, Draft},
    first_calls,
    host_time::HostClock,
    memory,
    origins::Origins,
    overhead::Ledger,
    overlaps,
    pauses::Pauses,
    profile,
    profile::Derived,
    replay::Replay,
    selection::Selection,
    steps,
    steps::{Lost, Part},
    streams::Streams,
    threads, timing, waits,
};
use crate::{Error, recording::Recording};

pub(super) struct Recorded {
    pub(super) draft: Draft,
    pub(super) machine: Derived,
    pub(super) operations: u64,
    pub(super) steps: Option<u64>,
    pub(super) lost: Lost,
    pub(super) replay: Replay,
    /// The time of the whole replay.
    pub(super) total: Time,
    /// The time without the profiler that the file gives, if the whole of it was chosen.
    pub(super) wall_time: Option<Time>,
    pub(super) warnings: Vec<String>,
}

impl Recorded {
    /// Leaves as much to the simulator as it is able to replay.
    ///
    /// A large recording takes as much memory as its replay, so it is `read` again if it is needed again.
    pub(super) fn of(
        read: impl Fn() -> Result<Recording, Error>,
        selection: &Selection,
    ) -> Result<Self, Error> {
        let mut best = Self::by_reading(read()?, selection, Reading::Modelled)?;
        if best.replay.is_close() {
            return Ok(best);
        }
        let literal = Self::by_reading(read()?, selection, Reading::Literal)?;
        best = std::cmp::min_by_key(best, literal, |recorded| recorded.replay.difference());
        // No trace tells the number of queues, and this one has not borne the usual one out.
        best.machine.profile.source.add_guess("queues.count");
        if !best.replay.is_close() {
            best.warnings.insert(0, best.replay.warning(&best.draft, &best.machine.profile));
        }
        Ok(best)
    }

    fn by_reading(
        mut recording: Recording,
        selection: &Selection,
        reading: Reading,
    ) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let wall_time = if selection.takes_all_of(&recording) { recording.wall_time } else { None };

        recording.locate_syncs();
        let device_memory = memory::peak(&recording, selection.device);
        let mut part = steps::select(&mut recording, selection, &mut warnings)?;
        first_calls::mark(&mut recording, &part.steps);
        overlaps::settle(&mut recording);
        waits::resolve(&recording, &mut part.steps, &mut warnings);
        let streams = Streams::of(&recording);
        let mut machine =
            profile::derive(&recording, &part.steps, streams.devices(), &mut warnings);
        if reading == Reading::Literal {
            machine.profile.queues.count = MOST_QUEUES;
        }
        let ops = DeviceOps { recording: &recording, streams: &streams, profile: &machine.profile };
        let mut draft = write(&ops, &part, reading, &mut warnings);
        draft.frame.device_memory = device_memory;

        let (span, operations) = (recording.span(), recording.activities.len() as u64);
        let (steps, lost) = (part.whole_steps, part.lost);
        drop((recording, part));
        let outcome = simulate(&draft.schedule(Correction::NONE), &machine.profile)?;
        let replay =
            Replay { recorded: duration(span.end - span.start), replayed: outcome.device_span };
        warnings.splice(..0, caveats::unexplained(&draft, replay.recorded));
        Ok(Self {
            draft,
            machine,
            operations,
            steps,
            lost,
            replay,
            total: outcome.total,
            wall_time,
            warnings,
        })
    }
}

fn write(ops: &DeviceOps, part: &Part, reading: Reading, warnings: &mut Vec<String>) -> Draft {
    let DeviceOps { recording, profile, .. } = *ops;
    let pauses = Pauses::of(recording, part);
    let timings = timing::of(ops, &part.steps, &pauses, reading);
    warnings.extend(caveats::counted(recording, &part.steps, &timings));

    let origins = Origins::of(recording, part);
    let clock = HostClock { origins, pauses, ledger: Ledger::of(recording, &part.steps) };
    let mut draft = threads::write(ops, part, &timings, clock);
    draft.frame.recorded_on = (!profile.source.guesses_gpu()).then(|| profile.gpu.model.clone());
    draft
}
