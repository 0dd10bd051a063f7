//! Runs the machine from one event to the next, within the limits.

use super::{agenda::Event, host::Pause, machine::Machine, skipping::Skipper};
use crate::{Error, Outcome, Time, Timeline, limits, unless_cancelled};

const STEPS_BETWEEN_CHECKS: u64 = 256;

impl Machine<'_> {
    /// Without a `skipper`, every turn of every loop is run.
    pub(super) fn run(mut self, mut skipper: Option<Skipper>) -> Result<Timeline, Error> {
        for thread in self.program.threads() {
            self.context.agenda.schedule(Time::ZERO, Event::Thread(thread));
        }
        while let Some(event) = self.context.agenda.advance() {
            if let Some(skipper) = &mut skipper {
                skipper.note_event(self.context.agenda.now());
            }
            let Self { gpus, context, .. } = &mut self;
            match event {
                Event::Thread(thread) => {
                    while self.hosts.run(thread, &mut self.gpus, &mut self.context)
                        == Pause::NewTurn
                    {
                        if let Some(skipper) = &mut skipper {
                            skipper.note_turn(thread, &mut self);
                        }
                        self.count_step()?;
                    }
                }
                Event::QueueReady(queue) => gpus.drain_queue(queue, context),
                Event::StartupDone(task) => gpus.end_startup(task, context),
                Event::FlowDue(route) => gpus.end_flow(route, context),
                Event::WaveDue(gpu, wave) => gpus.end_wave(gpu, wave, context),
            }
            self.count_step()?;
        }
        self.check_limits()?;
        self.gpus.meetings().check(self.program)?;
        let outcome = self.hosts.finish().map_err(|stuck| self.program.never_signalled(stuck))?;
        let outcome = Outcome { operations: self.program.schedule.operations(), ..outcome };
        Ok(self.context.recorder.into_timeline(outcome, self.gpus.into_link_use()))
    }

    #[inline(always)]
    fn count_step(&mut self) -> Result<(), Error> {
        self.steps += 1;
        if !self.steps.is_multiple_of(STEPS_BETWEEN_CHECKS) {
            return Ok(());
        }
        self.check_limits()
    }

    #[cold]
    fn check_limits(&self) -> Result<(), Error> {
        unless_cancelled()?;
        if self.context.agenda.elapsed() > limits::TIME {
            return Err(too_long());
        }
        if self.context.recorder.is_over_limit() {
            let limit = limits::TIMELINE_SPANS;
            return Err(Error::new(format!("over the limit of {limit} spans for a timeline")));
        }
        Ok(())
    }
}

pub(super) fn too_long() -> Error {
    Error::new("the simulated time is over the limit of 100 days")
}
