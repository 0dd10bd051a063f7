//! Turns a recording into a schedule.

mod device_ops;
mod host_time;
mod profile;
mod steps;
mod threads;
mod waits;

use std::{ops::Range, path::Path};

use lanecast_model::{Profile, Schedule, Time, simulate};

use crate::{Error, recording::Recording, source};

/// A replay that is off by more than this share, and more than a few launches, gets a warning.
const REPLAY_TOLERANCE: f64 = 0.03;
const LEAST_REPLAY_ERROR: Time = Time::from_nanos(20_000);

/// The part of a trace to import. By default, all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// One GPU, by its number in the trace.
    pub device: Option<u32>,
    /// The calls made in this time, counted from the first call or from the start of `range`.
    pub time: Option<Range<Time>>,
    /// The calls made in the first NVTX range, annotation or `ProfilerStep#N` of this name.
    pub range: Option<String>,
}

/// A program as a trace shows it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Import {
    /// Its calls and their dependencies.
    pub schedule: Schedule,
    /// The machine that it ran on, as far as the trace tells.
    pub profile: Profile,
    /// Its copies, kernels and memsets.
    pub operations: u64,
    /// From the start of the first of them to the end of the last, as recorded.
    pub recorded_span: Time,
    /// What was inferred, left out or taken out.
    pub warnings: Vec<String>,
}

/// Reads a PyTorch profiler trace, plain or gzipped, or an Nsight Systems SQLite export.
pub fn import(path: &Path, selection: &Selection) -> Result<Import, Error> {
    let mut recording = source::read(path, selection.range.as_deref())?;
    refuse_unusable(&recording)?;
    let mut warnings = Vec::new();
    let mut steps = steps::select(&mut recording, selection, &mut warnings)?;
    let streams = device_ops::Streams::of(&recording);
    let profile = profile::derive(&recording, &steps, streams.devices());
    device_ops::mark_concurrent(&mut recording);
    waits::resolve(&recording, &mut steps, &mut warnings);
    let mut schedule = threads::write(&recording, &steps, &streams, &profile, &mut warnings);
    schedule.recorded_on =
        Some(recording.gpu.as_ref().map_or("an unnamed GPU", |(gpu, _)| &gpu.model).into());
    warnings
        .extend(recording.unmodelled.iter().map(|(what, count)| format!("Found {what}: {count}.")));

    let times = || recording.activities.iter().map(|activity| &activity.time);
    let span = times().map(|time| time.end).max().unwrap_or(0)
        - times().map(|time| time.start).min().unwrap_or(0);
    let operations = recording.activities.len() as u64;
    // A large trace's records take as much memory as checking its schedule does.
    drop((recording, steps));
    schedule.check()?;
    let recorded_span = duration(span);
    warnings.splice(..0, poor_replay(&schedule, &profile, recorded_span));
    Ok(Import { schedule, profile, operations, recorded_span, warnings })
}

/// A warning if the schedule does not take as long as the program that it was made from.
fn poor_replay(schedule: &Schedule, profile: &Profile, recorded: Time) -> Option<String> {
    let replayed = simulate(schedule, profile).ok()?.device_span;
    let difference = replayed.max(recorded) - replayed.min(recorded);
    (difference > recorded.scaled(REPLAY_TOLERANCE).max(LEAST_REPLAY_ERROR)).then(|| {
        format!("The GPU's work spans {recorded} in the trace and {replayed} in its replay, so predictions from it may be as far off.")
    })
}

fn refuse_unusable(recording: &Recording) -> Result<(), Error> {
    let operations = recording.activities.len();
    let calls = recording.foreign_calls;
    let mistake = if calls > 0 {
        let gpu = recording.gpu.as_ref().map_or("HIP, or another runtime", |(gpu, _)| &gpu.model);
        format!(
            "the trace is from another vendor's GPU ({gpu}): its {operations} operations and {calls} calls are not CUDA's"
        )
    } else if operations == 0 {
        "the trace has no GPU activity: 0 kernels, copies and memsets; record it with ProfilerActivity.CUDA or `nsys profile --trace=cuda`".into()
    } else {
        return Ok(());
    };
    Err(Error::NothingToModel(mistake))
}

/// A length in nanoseconds, of which a negative one is none.
fn duration(nanos: i64) -> Time {
    Time::from_nanos(nanos.max(0) as u64)
}

fn nanos(time: Time) -> i64 {
    (time.picos() / 1000) as i64
}
