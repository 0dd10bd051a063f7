//! The discrete-event simulator, with one module for each part of the machine.
//!
//! A [`host`] thread turns each call into a [`task`]. [`streams`] say which tasks it depends on.
//! It waits in one of the hardware [`queues`] until these are done, and then runs on one of the
//! copy [`engines`] or as [`blocks`] on the SMs. Its bytes cross [`links`] that it may share.

mod agenda;
mod blocks;
mod engines;
mod host;
mod job;
mod links;
mod queues;
mod recorder;
mod slab;
mod streams;
mod task;

use serde::Serialize;

use self::{
    agenda::{Agenda, Happening},
    blocks::BlockScheduler,
    engines::Engine,
    host::Hosts,
    job::{Job, Layout},
    links::Links,
    queues::Queue,
    recorder::Recorder,
    slab::Slab,
    streams::Streams,
    task::Task,
};
use crate::{Error, Profile, Schedule, Time, Timeline, internal::json, limits, program::Program};

/// The times of one simulated run, counted from its first call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// When the final synchronisation returned.
    #[serde(rename = "total_us", serialize_with = "json::micros")]
    pub total: Time,
    /// When the last call returned.
    #[serde(rename = "issued_us", serialize_with = "json::micros")]
    pub issued: Time,
    /// When each of the main thread's first 64 `sync` operations returned.
    #[serde(rename = "syncs_us", serialize_with = "json::all_micros")]
    pub syncs: Vec<Time>,
    /// From the start of the first device operation to the end of the last.
    #[serde(rename = "device_span_us", serialize_with = "json::micros")]
    pub device_span: Time,
    /// The copies, kernels and memsets that ran.
    pub operations: u64,
}

/// Runs `schedule` on the machine that `profile` describes.
///
/// Memory does not grow with the number of repetitions. The same input gives the same outcome.
pub fn simulate(schedule: &Schedule, profile: &Profile) -> Result<Outcome, Error> {
    let program = Program::compile(schedule)?;
    run(&program, profile, false).map(|(outcome, _)| outcome)
}

/// As [`simulate`], and also records when each operation ran and what it waited for.
pub fn simulate_timeline(schedule: &Schedule, profile: &Profile) -> Result<Timeline, Error> {
    let program = Program::compile(schedule)?;
    if schedule.calls() > limits::TIMELINE_CALLS {
        let limit = limits::TIMELINE_CALLS;
        return Err(Error::new(format!("over the limit of {limit} operations for a timeline")));
    }
    let (outcome, recorder) = run(&program, profile, true)?;
    Ok(recorder.expect("recording was asked for").into_timeline(outcome))
}

fn run(
    program: &Program,
    profile: &Profile,
    record: bool,
) -> Result<(Outcome, Option<Recorder>), Error> {
    profile.check()?;
    let working_set = program.schedule.host_bytes();
    // Found now, this spares the wait until the clock gets there.
    let all_links =
        profile.link.h2d().max(profile.link.d2h()).scaled(2.0 * f64::from(program.devices()));
    if working_set / all_links > limits::TIME {
        return Err(too_long());
    }
    let mut warmed = profile.clone();
    warmed.link = profile.link.warmed(working_set);
    let profile = &warmed;
    let Layout { jobs, queues, engines, topology } = Layout::new(program, profile)?;
    let devices = program.devices();
    let mut machine = Machine {
        profile,
        program,
        jobs: &jobs,
        agenda: Agenda::default(),
        tasks: Slab::default(),
        tasks_issued: 0,
        hosts: Hosts::new(program, profile.staging.h2d(working_set)),
        streams: Streams::new(program),
        queues: (0..queues).map(|_| Queue::default()).collect(),
        engines: (0..engines).map(|_| Engine::default()).collect(),
        schedulers: (0..devices).map(|_| BlockScheduler::new(&profile.gpu)).collect(),
        recorder: record.then(|| Recorder::new(program.entries.len())),
        links: Links::new(topology, profile, devices, record),
        first_start: Time::MAX,
        last_end: Time::ZERO,
        outcome: Outcome::default(),
    };
    machine.run()?;
    if let Some(recorder) = &mut machine.recorder {
        recorder.links = machine.links.into_use();
    }
    Ok((machine.outcome, machine.recorder))
}

fn too_long() -> Error {
    Error::new("the simulated time is over the limit of 100 days")
}

/// The state of every part. Each module adds the methods for its own.
struct Machine<'a> {
    profile: &'a Profile,
    program: &'a Program<'a>,
    /// By instruction.
    jobs: &'a [Job],
    agenda: Agenda,
    tasks: Slab<Task<'a>>,
    tasks_issued: u64,
    hosts: Hosts,
    streams: Streams,
    queues: Vec<Queue>,
    engines: Vec<Engine>,
    /// By device.
    schedulers: Vec<BlockScheduler>,
    links: Links,
    recorder: Option<Recorder>,
    first_start: Time,
    last_end: Time,
    outcome: Outcome,
}

impl Machine<'_> {
    fn run(&mut self) -> Result<(), Error> {
        for thread in 0..self.program.entries.len() as u32 {
            self.agenda.schedule(Time::ZERO, Happening::Host.to(thread));
        }
        while let Some(event) = self.agenda.advance() {
            match event.what() {
                Happening::Host => self.run_thread(event.index() as usize),
                Happening::QueueReady => self.drain_queue(event.index()),
                Happening::StartupDone => self.end_startup(event.index()),
                Happening::FlowDue => self.end_flow(event.index()),
                Happening::WaveDue => self.end_wave(event.device(), event.index()),
            }
            if self.agenda.now() > limits::TIME {
                return Err(too_long());
            }
        }
        self.outcome.device_span = self.last_end - self.first_start;
        self.hosts.stuck_at().map_or(Ok(()), |at| Err(self.program.never_signalled(at)))
    }
}
