//! The `lanecast` command starts here.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    ExitCode::from(lanecast::run(env::args_os().skip(1).collect(), None))
}
