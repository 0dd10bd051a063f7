//! Runs work without the GIL, and stops it at Ctrl-C.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::Duration,
};

use lanecast_library::model::cancel_when;
use pyo3::{exceptions::PyOSError, prelude::*};

const BETWEEN_LOOKS_FOR_SIGNALS: Duration = Duration::from_millis(50);
/// As much as the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Python handles a signal only on its main thread, so that waits while others do the `work`.
///
/// Each call has threads of its own: they carry its flag, and a shared pool would not survive a fork.
pub(crate) fn interruptibly<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_cancelled);
    let threads = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .start_handler(move |_| cancel_when(Arc::clone(&flag)))
        .build()
        .map_err(|error| PyOSError::new_err(error.to_string()))?;
    let (sender, receiver) = mpsc::channel();
    // After Ctrl-C no one is left to receive it.
    threads.spawn(move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(work)))));

    py.detach(move || {
        loop {
            if let Ok(outcome) = receiver.recv_timeout(BETWEEN_LOOKS_FOR_SIGNALS) {
                return Ok(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)));
            }
            if let Err(interrupt) = Python::attach(|py| py.check_signals()) {
                is_cancelled.store(true, Ordering::Relaxed);
                return Err(interrupt);
            }
        }
    })
}
