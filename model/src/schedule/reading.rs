//! Reads a schedule, and finds the mistakes in it.

use super::{Schedule, recorded::RecordedMachine};
use crate::{Error, Format, limits, program::Program};

impl Schedule {
    /// Reads a schedule and [checks](Self::check) it.
    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        // Counted beforehand, as the parsed operations take many times the memory of their text.
        if text.matches("\"op\"").count() > limits::WRITTEN_OPS {
            return Err(Error::new(format!(
                "over the limit of {} written operations",
                limits::WRITTEN_OPS
            )));
        }
        let mut schedule: Self = format.parse(text)?;
        schedule.thread_ops_mut().for_each(Vec::shrink_to_fit);
        schedule.intern_origins();
        schedule.check()?;
        Ok(schedule)
    }

    /// Finds the mistakes that do not depend on the machine, such as an event recorded nowhere.
    pub fn check(&self) -> Result<(), Error> {
        self.recorded_machine.as_deref().map(RecordedMachine::check).transpose()?;
        Program::compile(self).map(drop)
    }
}
