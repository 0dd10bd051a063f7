//! The `lanecast` command starts here.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    // The allocator keeps what a thread frees for that thread, so one that only waited would sit on its memory.
    // If this fails, rayon starts its usual pool.
    let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    ExitCode::from(lanecast::run(env::args_os().skip(1).collect(), None))
}
