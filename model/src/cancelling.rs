//! Lets a caller stop long work from another thread. The flag belongs to the threads that do the
//! work, so no function has to pass it on.

use std::{
    cell::OnceCell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::Error;

thread_local! {
    static FLAG: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// Once `flag` is set, all long work on this thread ends with an error.
pub fn cancel_when(flag: Arc<AtomicBool>) {
    FLAG.with(|own| drop(own.set(flag)));
}

/// Long work calls this now and then.
pub fn unless_cancelled() -> Result<(), Error> {
    let is_cancelled =
        FLAG.with(|flag| flag.get().is_some_and(|flag| flag.load(Ordering::Relaxed)));
    if is_cancelled { Err(Error::new("the command was cancelled")) } else { Ok(()) }
}
