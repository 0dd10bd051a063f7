//! The `lanecast` command.

use std::{env, process::ExitCode};

#[global_allocator]
static ALLOCATOR: lanecast::ExitingAllocator = lanecast::ExitingAllocator;

fn main() -> ExitCode {
    ExitCode::from(lanecast::run(env::args_os().skip(1).collect(), None))
}
