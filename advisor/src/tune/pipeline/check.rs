//! Finds the figures in a pipeline that cannot be meant.

use lanecast_model::{Error, Time, limits};

use super::{MOST_KERNELS, Pipeline};
use crate::tune::samples;

const MOST_SAMPLES: usize = 1000;
const MOST_ARRAYS: usize = 1000;
const MOST_STRETCHES: usize = 1000;
/// With larger figures of work, their sum could overflow.
const MOST_WORK: f64 = 1e30;

impl Pipeline {
    pub fn check(&self) -> Result<(), Error> {
        self.check_sizes()?;
        self.check_kernels()?;
        self.check_data()?;
        if !(0.0..=2.0).contains(&self.issue_uncertainty) {
            return mistake("issue_uncertainty", "it must be from 0 to 2");
        }
        if self.samples.len() > MOST_SAMPLES {
            return mistake("samples", format!("over the limit of {MOST_SAMPLES} samples"));
        }
        samples::check(&self.samples, self.whole_sample())
    }

    fn check_sizes(&self) -> Result<(), Error> {
        let sizes = [
            ("input", self.input),
            ("output", self.output),
            ("resident", self.resident),
            ("align", self.align),
            ("reduced", self.reduced),
        ];
        if let Some((field, size)) = sizes.into_iter().find(|(_, size)| *size > limits::SIZE) {
            return mistake(
                field,
                format!("{size} is over the limit of {} for a size", limits::SIZE),
            );
        }
        if self.divided().is_zero() {
            return mistake(
                "input",
                "with no input and no output there is nothing to cut into chunks",
            );
        }
        if self.align.is_zero() {
            return mistake("align", "it must be at least 1 byte");
        }
        if self.halo > self.input {
            let (halo, input) = (self.halo, self.input);
            return mistake(
                "halo",
                format!("{halo} is larger than any chunk, as the whole input is {input}"),
            );
        }
        Ok(())
    }

    fn check_data(&self) -> Result<(), Error> {
        for (field, arrays) in [("inputs", &self.inputs), ("outputs", &self.outputs)] {
            if arrays.len() > MOST_ARRAYS {
                return mistake(field, format!("over the limit of {MOST_ARRAYS} arrays"));
            }
        }
        if let Some(index) = self.inputs.iter().position(|array| array.selected) {
            return mistake(&format!("inputs[{index}]"), "only an output can be `selected`");
        }
        if self.work.len() > MOST_STRETCHES {
            return mistake("work", format!("over the limit of {MOST_STRETCHES} stretches"));
        }
        if let Some(index) = self.work.iter().position(|work| !(0.0..=MOST_WORK).contains(work)) {
            return mistake(
                &format!("work[{index}]"),
                format!("it must be from 0 to {MOST_WORK:e}"),
            );
        }
        if self.runs == Some(0) {
            return mistake("runs", "it must be at least 1");
        }
        if self.staging_threads == Some(0) {
            return mistake("staging_threads", "it must be at least 1");
        }
        Ok(())
    }

    fn check_kernels(&self) -> Result<(), Error> {
        if !(1..=MOST_KERNELS).contains(&self.kernels) {
            return mistake("kernels", format!("it must be from 1 to {MOST_KERNELS}"));
        }
        if self.blocks == Some(0) || self.threads == 0 {
            return mistake("blocks", "`blocks` and `threads` must be at least 1");
        }
        if self.kernel_fixed > Time::ZERO && self.whole_sample().is_none() {
            return mistake(
                "kernel_fixed",
                "it goes with `kernel_time`; samples already include it",
            );
        }
        let Some(traced) = &self.traced else { return Ok(()) };
        if self.kernels > 1 || self.blocks.is_some() {
            return mistake("traced", "it takes the place of `kernels` and `blocks`");
        }
        if traced.input.is_zero() || !(1..=Self::MOST_TRACED).contains(&self.launches()) {
            return mistake(
                "traced",
                format!("it needs an input, and from 1 to {} kernels", Self::MOST_TRACED),
            );
        }
        match traced.kernels.iter().position(|kernel| kernel.blocks == 0 || kernel.threads == 0) {
            Some(index) => mistake(
                &format!("traced.kernels[{index}]"),
                "`blocks` and `threads` must be at least 1",
            ),
            None => Ok(()),
        }
    }
}

fn mistake(field: &str, message: impl Into<String>) -> Result<(), Error> {
    Err(Error::new(message).at(field))
}
