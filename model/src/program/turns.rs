//! Works out what the turns of a program's loops amount to, without going through them.

use std::collections::BTreeMap;

use super::{
    code::{Instruction, Program, Step},
    cursor::OpenLoop,
    ids::SemaphoreId,
};

/// The use of one semaphore.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Signals {
    pub(crate) sent: u64,
    pub(crate) taken: u64,
}

impl Program<'_> {
    /// The count of its longest loop.
    pub(crate) fn most_turns(&self) -> u64 {
        let count = |instruction: &Instruction| match *instruction {
            Instruction::BeginRepeat { count, .. } => count,
            Instruction::Call(_) | Instruction::EndRepeat { .. } => 0,
        };
        self.code.iter().map(count).max().unwrap_or(0)
    }

    /// Adds what `turns` of a loop do to each semaphore.
    pub(crate) fn add_signals(
        &self,
        open: OpenLoop,
        turns: u64,
        signals: &mut BTreeMap<SemaphoreId, Signals>,
    ) {
        if self.semaphores == 0 {
            return;
        }
        let mut runs = vec![turns];
        for instruction in &self.code[open.begin + 1..] {
            let Some(&times) = runs.last() else { return };
            match *instruction {
                Instruction::BeginRepeat { count, .. } => runs.push(times.saturating_mul(count)),
                Instruction::EndRepeat { .. } => drop(runs.pop()),
                Instruction::Call(call) => {
                    if let Step::Signal(semaphore) = self.calls[call].step {
                        signals.entry(semaphore).or_default().sent += times;
                    } else if let Step::Await(semaphore) = self.calls[call].step {
                        signals.entry(semaphore).or_default().taken += times;
                    }
                }
            }
        }
    }
}
