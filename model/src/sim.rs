//! The discrete-event simulator, with one module for each part of the machine.
//!
//! [`lower`] turns each piece of work in a stream into a [`job`], after which nothing here knows their
//! kinds. A [`host`] thread pays for each call and hands its job to the [`gpus`], as one of the
//! [`tasks`]. [`streams`] say which tasks it depends on. It waits in one of the hardware [`queues`]
//! until these are done, and then runs on one of the copy [`engines`] or as [`blocks`] on the SMs.
//! Its bytes cross [`links`] that it may share.
//!
//! Each part owns its state and returns what has ended. Only [`gpus`] passes that on to the others.

mod agenda;
mod allocator;
mod blocks;
mod callback_thread;
mod context;
mod engines;
mod gpus;
mod host;
mod ids;
mod job;
mod links;
mod lower;
mod queues;
mod recorder;
mod slab;
mod sleepers;
mod streams;
mod tasks;

use self::{agenda::Event, context::Context, gpus::Gpus, host::Hosts, lower::lower};
use crate::{
    Error, Outcome, Profile, Schedule, Time, Timeline, cancelling::Cancelled, limits,
    program::Program,
};

const EVENTS_BETWEEN_CHECKPOINTS: u64 = 256;

/// Runs `schedule` on the machine that `profile` describes.
///
/// Memory does not grow with the number of repetitions. The same input gives the same outcome.
pub fn simulate(schedule: &Schedule, profile: &Profile) -> Result<Outcome, Error> {
    Ok(run(&Program::compile(schedule)?, profile, false)?.outcome)
}

/// As [`simulate`], and also records when each operation ran and what it waited for.
pub fn simulate_timeline(schedule: &Schedule, profile: &Profile) -> Result<Timeline, Error> {
    let program = Program::compile(schedule)?;
    if schedule.calls() > limits::TIMELINE_CALLS {
        let limit = limits::TIMELINE_CALLS;
        return Err(Error::new(format!("over the limit of {limit} operations for a timeline")));
    }
    run(&program, profile, true)
}

/// The timeline holds only the outcome, unless `keeps_spans`.
fn run(program: &Program, profile: &Profile, keeps_spans: bool) -> Result<Timeline, Error> {
    profile.check()?;
    let working_set = program.schedule.host_bytes();
    // Found now, this spares the wait until the clock gets there.
    let all_links =
        profile.link.h2d().max(profile.link.d2h()).scaled(2.0 * f64::from(program.devices()));
    if working_set / all_links > limits::TIME {
        return Err(too_long());
    }
    let warmed = profile.warmed(working_set);
    let (script, layout) = lower(program, &warmed)?;
    let mut context = Context::new(program.threads().len(), keeps_spans);
    let mut gpus = Gpus::new(program, &warmed, layout, keeps_spans);
    let mut hosts = Hosts::new(program, &script, &warmed, working_set);

    program.threads().for_each(|thread| context.agenda.schedule(Time::ZERO, Event::Thread(thread)));
    let mut events = 0_u64;
    while let Some(event) = context.agenda.advance() {
        if events.is_multiple_of(EVENTS_BETWEEN_CHECKPOINTS) {
            Cancelled::checkpoint();
        }
        events += 1;
        match event {
            Event::Thread(thread) => hosts.run(thread, &mut gpus, &mut context),
            Event::QueueReady(queue) => gpus.drain_queue(queue, &mut context),
            Event::StartupDone(task) => gpus.end_startup(task, &mut context),
            Event::FlowDue(route) => gpus.end_flow(route, &mut context),
            Event::WaveDue(gpu, wave) => gpus.end_wave(gpu, wave, &mut context),
        }
        if context.agenda.now() > limits::TIME {
            return Err(too_long());
        }
    }
    let outcome = hosts.finish().map_err(|stuck| program.never_signalled(stuck))?;
    Ok(context.recorder.into_timeline(outcome, gpus.into_link_use()))
}

fn too_long() -> Error {
    Error::new("the simulated time is over the limit of 100 days")
}
