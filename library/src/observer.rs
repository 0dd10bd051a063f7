//! Lets a caller follow a command, and stop it.

use std::ops::ControlFlow;

/// Where a command has got to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// What it is doing, such as `reading` or `measuring`.
    pub stage: &'static str,
    /// The steps done and the steps in all, where the stage can count them.
    pub steps: Option<(u64, u64)>,
}

/// Is told a command's progress, from any of its threads.
pub trait Observer: Sync {
    /// Called as each stage begins, and at each counted step. `Break` ends the command with
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    fn observe(&self, progress: Progress) -> ControlFlow<()>;
}

/// Lets a command run to its end.
#[derive(Debug, Clone, Copy)]
pub struct Unobserved;

impl Observer for Unobserved {
    fn observe(&self, _: Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}
