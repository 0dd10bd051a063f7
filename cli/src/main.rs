//! The `lanecast` command: arguments in, a view out.

mod commands;
mod console;
mod excerpt;
#[cfg(unix)]
mod interrupt;
mod options;
mod progress;

use std::process::ExitCode;

use clap::Parser;
use lanecast_library::{Error, ErrorKind};

use crate::{commands::Command, console::Console, progress::Bar};

const CHECK_FAILED: u8 = 1;
const CANNOT_ANSWER: u8 = 2;

/// Predicts how long CUDA copies, kernels and streams will take, before anyone runs them.
#[derive(Parser)]
#[command(
    name = "lanecast",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  lanecast tune --profile h100 --input 256MiB --output 256MiB --kernel-time 5ms
  lanecast explain trace.json.gz
  lanecast calibrate -o mine.toml

Exit status: 0 done, 1 a requested check failed, 2 bad input or no GPU."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object in place of text
    #[arg(long, global = true)]
    json: bool,
}

fn main() -> ExitCode {
    let bar = Bar::start();
    #[cfg(unix)]
    interrupt::tidy_up_on_signal(bar.clone());
    let cli = Cli::try_parse().unwrap_or_else(|usage| exit_with(&usage, bar.clone()));
    let mut console = Console::new(cli.json, bar);
    let Err(error) = cli.command.run(&mut console) else { return ExitCode::SUCCESS };
    console.show_error(&error);
    ExitCode::from(if error.kind() == ErrorKind::Check { CHECK_FAILED } else { CANNOT_ANSWER })
}

/// Prints help, the version, or a mistake in the arguments.
fn exit_with(usage: &clap::Error, bar: Bar) -> ! {
    if usage.use_stderr() {
        let json = std::env::args_os().any(|argument| argument == "--json");
        let text = usage.render().to_string();
        let mistake = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Console::new(json, bar).print_error_object(&Error::new(ErrorKind::Input, mistake));
    }
    usage.exit()
}
