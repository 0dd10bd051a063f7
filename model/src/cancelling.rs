//! Lets a caller stop long work from another thread.
//!
//! The flag belongs to the threads that do the work, so no function has to pass it on.

use std::{
    cell::OnceCell,
    panic,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

thread_local! {
    static FLAG: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// What cancelled work unwinds with. It prints no message, as it is no panic.
pub struct Cancelled;

impl Cancelled {
    /// Leaves the work at once.
    pub fn unwind() -> ! {
        panic::resume_unwind(Box::new(Self))
    }

    /// Once `flag` is set, this thread unwinds at its next [`checkpoint`](Self::checkpoint).
    pub fn when(flag: Arc<AtomicBool>) {
        FLAG.with(|own| drop(own.set(flag)));
    }

    /// Long work calls this now and then.
    pub fn checkpoint() {
        if FLAG.with(|flag| flag.get().is_some_and(|flag| flag.load(Ordering::Relaxed))) {
            Self::unwind();
        }
    }
}
