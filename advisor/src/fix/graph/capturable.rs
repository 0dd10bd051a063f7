//! Decides how much of a program the user can capture, given what it is written with.

use lanecast_model::{Op, Role, Schedule};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Capturable {
    /// All but the calls of PyTorch's optimisers, which `lanecast.torch.graphed` makes plainly, and
    /// the code of a library that runs the loop.
    Everything,
    /// `torch.compile` captures its own code, and leaves the guards and the optimiser as they are.
    CompiledCode,
    /// Transformers' `generate()` captures the model for each new token, and not its own loop.
    GeneratingModel,
}

impl Capturable {
    pub(crate) fn of(schedule: &Schedule) -> Self {
        let launched = || schedule.thread_ops().flatten().filter(|op| op.work().is_some());
        if 2 * launched().filter(|op| is_compiled(op)).count() > launched().count() {
            Self::CompiledCode
        } else if launched().any(|op| op.role() == Some(Role::Decoding)) {
            Self::GeneratingModel
        } else {
            Self::Everything
        }
    }

    /// For each of a thread's operations, whether it can be captured.
    pub(super) fn covers(self, ops: &[Op]) -> Vec<bool> {
        match self {
            Self::Everything => ops
                .iter()
                .map(|op| {
                    op.role() != Some(Role::Optimiser) && !op.is_one_off() && !op.is_loop_code()
                })
                .collect(),
            Self::CompiledCode => ops.iter().map(is_compiled).collect(),
            Self::GeneratingModel => {
                let mut covered = vec![false; ops.len()];
                // Host time without an origin belongs to the run around it.
                let placed: Vec<usize> =
                    (0..ops.len()).filter(|&index| ops[index].origin.is_some()).collect();
                let is_decoding = |&index: &usize| ops[index].role() == Some(Role::Decoding);
                for run in placed.split(|index| !is_decoding(index)).filter(|run| !run.is_empty()) {
                    covered[run[0]..=run[run.len() - 1]].fill(true);
                }
                covered
            }
        }
    }
}

fn is_compiled(op: &Op) -> bool {
    op.origin.as_ref().is_some_and(|origin| origin.compiled)
}
