//! The `lanecast` command: arguments in, a view out.
//!
//! This is a library only so that the Python package can run the same commands, and none of it is
//! stable. Programs use `lanecast-library`.

mod commands;
mod console;
mod excerpt;
#[cfg(unix)]
mod interrupt;
mod options;
mod out_of_memory;
mod progress;
mod reply;

use std::{ffi::OsString, iter};

use clap::Parser;
use lanecast_library::{Error, ErrorKind};
use serde_json::json;

use crate::{
    commands::Command,
    console::{Console, View},
    progress::Bar,
};
pub use crate::{out_of_memory::ExitingAllocator, reply::Reply};

const DONE: u8 = 0;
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

/// As the first argument, it prints the whole [`Reply`] to the rest as JSON.
const REPLY: &str = "--reply";

/// Runs a command as a process of its own, and gives its exit status.
///
/// A build that cannot use a GPU may say `how_to_get_gpu` in its own words.
pub fn run(arguments: Vec<OsString>, how_to_get_gpu: Option<&str>) -> u8 {
    let bar = Bar::start();
    #[cfg(unix)]
    interrupt::tidy_up_on_signal(bar.clone());
    let (mut console, outcome) = match &arguments[..] {
        [first, rest @ ..] if first == REPLY => print_reply(rest, bar),
        arguments => print_view(arguments, bar),
    };
    let error = match (outcome, how_to_get_gpu) {
        (Ok(()), _) => return DONE,
        (Err(error), Some(advice)) if error.kind() == ErrorKind::Gpu => {
            Error::new(ErrorKind::Gpu, advice)
        }
        (Err(error), _) => error,
    };
    console.show_error(&error);
    if error.kind() == ErrorKind::Check { CHECK_FAILED } else { CANNOT_ANSWER }
}

fn print_view(arguments: &[OsString], bar: Bar) -> (Console, Result<(), Error>) {
    let console_for = |json| Console::new(if json { View::Json } else { View::Text }, bar.clone());
    let cli = parse(arguments).unwrap_or_else(|usage| {
        // It may also be help, or the version.
        if usage.use_stderr() {
            let json = arguments.iter().any(|argument| argument == "--json");
            console_for(json).print_error_object(&mistake_in(&usage));
        }
        usage.exit()
    });
    let mut console = console_for(cli.json);
    let outcome = cli.command.run(&mut console);
    (console, outcome)
}

fn print_reply(arguments: &[OsString], bar: Bar) -> (Console, Result<(), Error>) {
    let mut console = Console::new(View::Json, bar);
    let outcome = reply(arguments).rendered().and_then(|reply| console.print_json(&json!(reply)));
    (console, outcome)
}

/// Runs a command, and keeps what it would have printed.
pub fn reply(arguments: &[OsString]) -> Reply {
    let mut console = Console::new(View::Kept, Bar::hidden());
    let cli = parse(arguments).map_err(|usage| mistake_in(&usage));
    let outcome = cli.and_then(|cli| cli.command.run(&mut console));
    let mut reply = console.kept;
    if let Err(error) = outcome {
        reply.json["error"] = json!(error);
    }
    reply
}

fn parse(arguments: &[OsString]) -> Result<Cli, clap::Error> {
    Cli::try_parse_from(iter::once(OsString::from("lanecast")).chain(arguments.iter().cloned()))
}

fn mistake_in(usage: &clap::Error) -> Error {
    let text = usage.render().to_string();
    let mistake = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    Error::new(ErrorKind::Input, mistake)
}
