//! How much of a program the user can capture, given what it is written with.

use std::ops::RangeInclusive;

use lanecast_model::{Op, Schedule};

use crate::framework::{is_in_optimiser, operator};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// All but the calls of PyTorch's optimisers, which `lanecast.torch.graphed` makes plainly.
    Everything,
    /// `torch.compile` captures its own code, and leaves the guards and the optimiser as they are.
    CompiledCode,
    /// Transformers' `generate()` captures the model for each new token, and not its own loop.
    GeneratingModel,
}

/// A model begins by looking its tokens up, and ends with a projection.
const MODEL_STARTS: &str = "aten::embedding";
const MODEL_ENDS: &str = "aten::linear";
/// How `generate()` looks for the end token, after each run of the model.
const LOOP_TESTS: &str = "aten::isin";

impl Reach {
    pub(crate) fn of(schedule: &Schedule) -> Self {
        let launched = || schedule.thread_ops().flatten().filter(|op| op.work().is_some());
        if 2 * launched().filter(|op| is_compiled(op)).count() > launched().count() {
            Self::CompiledCode
        } else if schedule.thread_ops().any(|ops| model_runs(ops).len() > 1) {
            Self::GeneratingModel
        } else {
            Self::Everything
        }
    }

    /// For each of a thread's operations, whether it is within reach.
    pub(super) fn covers(self, ops: &[Op]) -> Vec<bool> {
        match self {
            Self::Everything => ops.iter().map(|op| !is_in_optimiser(op)).collect(),
            Self::CompiledCode => ops.iter().map(is_compiled).collect(),
            Self::GeneratingModel => {
                let mut covered = vec![false; ops.len()];
                // The first run reads the prompt, whose length varies.
                for run in model_runs(ops).into_iter().skip(1) {
                    covered[run].fill(true);
                }
                covered
            }
        }
    }
}

fn is_compiled(op: &Op) -> bool {
    op.origin.as_ref().is_some_and(|origin| origin.compiled)
}

fn model_runs(ops: &[Op]) -> Vec<RangeInclusive<usize>> {
    let (mut runs, mut start, mut end) = (Vec::new(), None, None);
    for (index, op) in ops.iter().enumerate() {
        match operator(op) {
            Some(MODEL_STARTS) => start = start.or(Some(index)),
            Some(MODEL_ENDS) if start.is_some() => end = Some(index),
            Some(LOOP_TESTS) => {
                runs.extend(start.take().zip(end.take()).map(|(start, end)| start..=end))
            }
            _ => {}
        }
    }
    runs
}
