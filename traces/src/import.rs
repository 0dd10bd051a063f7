//! Turns a recording into a schedule.
//!
//! For each [`rank`] of a job, [`steps`] pairs calls with their work, and [`waits`] finds what each wait was for. [`timing`] holds
//! the steps against the simulator's own account of them, and [`threads`] writes them down as a
//! [`draft`]. That is [`replay`]ed as recorded, and only then is the [`overhead`] taken out.

mod absent;
mod branches;
mod buffers;
mod calls;
mod causes;
mod caveats;
mod clock;
mod collectives;
mod corrected;
mod device_ops;
mod doubt;
mod draft;
mod first_calls;
mod host_time;
mod idle_call;
mod memory;
mod one_offs;
mod origins;
mod overhead;
mod overlaps;
mod pauses;
mod profile;
mod rank;
mod rank_warnings;
mod recorded;
mod replay;
mod selection;
mod steps;
mod streams;
mod threads;
mod timing;
mod waits;

use std::path::Path;

pub use doubt::Doubt;
use lanecast_model::{ErrorSource, Location, Profile, RecordedMachine, Schedule, Time};
pub use replay::Replay;
pub use selection::Selection;

use self::{corrected::Corrected, recorded::Recorded};
use crate::{
    Error,
    job::{self, File},
    source::{self, Watch},
};

/// What to do about the time that the profiler added to the program's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Overhead {
    /// Take it out: by the wall time that is saved in the trace, or else by an estimate from its records.
    #[default]
    Estimated,
    Kept,
    /// Take out as much as makes the chosen part take this time, which was measured without the profiler.
    WallTime(Time),
}

/// A program as a trace shows it.
#[derive(Debug, Clone)]
pub struct Import {
    pub schedule: Schedule,
    /// The machine that it ran on, as far as the trace tells.
    pub profile: Profile,
    /// Its copies, kernels and memsets.
    pub operations: u64,
    /// How many whole steps it is, if those were asked for and the trace has any.
    pub steps: Option<u64>,
    /// How well the program replays as it was recorded.
    pub replay: Replay,
    /// How long it takes as it was recorded, with the profiler's overhead.
    pub profiled_total: Time,
    /// How long it takes without, if that was given or is saved in the trace.
    pub wall_time: Option<Time>,
    pub doubts: Vec<Doubt>,
    /// What was inferred, left out or taken out. If the replay is not close, the first says so.
    pub warnings: Vec<String>,
}

/// Reads a trace of PyTorch's or JAX's profiler, plain or gzipped, or an Nsight Systems SQLite export.
///
/// The traces in a folder, and the processes in one file, are the ranks of one job.
pub fn import_with(
    path: &Path,
    selection: &Selection,
    overhead: Overhead,
) -> Result<Import, Error> {
    import_watched(path, selection, overhead, &|_, _| Ok(()))
}

/// The same, and tells `watch` how far the reading has got.
pub fn import_watched(
    path: &Path,
    selection: &Selection,
    overhead: Overhead,
    watch: Watch,
) -> Result<Import, Error> {
    import(|| job::read(path, watch), selection, overhead)
}

/// The same for a JSON trace in memory.
pub fn import_json(
    text: &[u8],
    selection: &Selection,
    overhead: Overhead,
) -> Result<Import, Error> {
    import(|| Ok((vec![File::alone(source::read_json(text)?)?], Vec::new())), selection, overhead)
}

fn import(
    read: impl Fn() -> Result<(Vec<File>, Vec<String>), Error>,
    selection: &Selection,
    overhead: Overhead,
) -> Result<Import, Error> {
    let mut recorded = Recorded::of(read, selection)?;
    if let Overhead::WallTime(given) = overhead {
        recorded.wall_time = Some(given);
    }
    let corrected = match recorded.wall_time {
        _ if overhead == Overhead::Kept => Corrected::as_recorded(&recorded),
        Some(wall) => Corrected::to_wall_time(&recorded, wall)?,
        None => Corrected::by_estimate(&recorded)?,
    };
    Ok(finish(corrected, recorded))
}

fn finish(corrected: Corrected, recorded: Recorded) -> Import {
    let Corrected { mut schedule, mut profile, warnings: on_correction, mut doubts } = corrected;
    let Recorded { replay, total, wall_time, operations, steps, lost, mut warnings, .. } = recorded;
    if !replay.is_close() {
        schedule
            .uncertainty
            .widen(ErrorSource::Total, [replay.replayed.ratio(replay.recorded).ln().abs(); 2]);
    }
    if wall_time.is_none() {
        doubts.extend(replay.doubt().into_iter().chain(lost.doubt()));
    }
    warnings.extend(on_correction);
    // No trace tells its host's memory, but that held all that the program pinned.
    let pinned = schedule.buffers.iter().filter(|buffer| buffer.location != Location::Device);
    profile.host.memory = profile.host.memory.max(pinned.map(|buffer| buffer.bytes).sum());
    if !profile.source.guesses_gpu() {
        schedule.recorded_machine = Some(RecordedMachine::of(&profile).into());
    }
    schedule.recorded_profile = Some(profile.clone().into());
    Import {
        schedule,
        profile,
        operations,
        steps,
        replay,
        profiled_total: total,
        wall_time,
        doubts,
        warnings,
    }
}
