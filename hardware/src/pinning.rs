//! Keeps a measuring thread on one core. That only steadies its times, so it may fail.

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Holds the calling thread to one core until it is dropped. Only Linux does so.
pub(crate) struct Pinned {
    #[cfg(target_os = "linux")]
    allowed: CpuSet,
}

impl Pinned {
    /// Cores count from the last, as the first ones serve interrupts.
    #[cfg(target_os = "linux")]
    pub(crate) fn to_core(index: usize) -> Option<Self> {
        let allowed = sched_getaffinity(None).ok()?;
        let cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
        let mut one = CpuSet::new();
        one.set(cores.rev().cycle().nth(index)?);
        sched_setaffinity(None, &one).ok()?;
        Some(Self { allowed })
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn to_core(_index: usize) -> Option<Self> {
        Some(Self {})
    }
}

#[cfg(target_os = "linux")]
impl Drop for Pinned {
    fn drop(&mut self) {
        sched_setaffinity(None, &self.allowed).ok();
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_thread_has_one_core_and_then_all_that_it_had() {
        let cores = || sched_getaffinity(None).unwrap();
        let before = cores();
        let pinned = Pinned::to_core(1000);
        assert_eq!(cores().count(), 1);
        drop(pinned);
        assert_eq!(cores(), before);
    }
}
