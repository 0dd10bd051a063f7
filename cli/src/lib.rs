//! The `lanecast` command fills in a request from its arguments, and prints a view of the reply.
//!
//! This is a library only so that the Python package can install the command, and none of it is
//! stable. Programs use `lanecast-library`.

mod console;
mod excerpt;
#[cfg(unix)]
mod interrupt;

mod progress;

use std::{ffi::OsString, io, iter};

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use lanecast_library::{Error, ErrorKind, Request, embedding};
use serde_json::json;

use crate::{console::Console, progress::Bar};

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
    /// Print every note and table, and not only what fits a screen
    #[arg(short, long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    #[command(flatten)]
    Request(Request),
    /// Print a shell's completion script
    #[command(after_help = "\
Example:
  lanecast completions bash > ~/.local/share/bash-completion/completions/lanecast")]
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

/// As the only argument, it answers the request on standard input with all of its views, for Python.
const REPLY: &str = "--reply";

/// Runs a command as a process of its own, and gives its exit status.
///
/// A build that cannot use a GPU may say `how_to_get_gpu` in its own words.
pub fn run(arguments: Vec<OsString>, how_to_get_gpu: Option<&str>) -> u8 {
    let is_json = arguments.iter().any(|argument| argument == "--json");
    let mut console = Console { is_json, is_verbose: false, bar: Bar::start(), has_printed: false };
    #[cfg(unix)]
    interrupt::tidy_up_on_signal(console.bar.clone());

    let outcome =
        if arguments == [REPLY] { reply(&mut console) } else { obey(arguments, &mut console) };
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

/// The script for the shell of this name.
pub fn completions(shell: &str) -> Result<String, String> {
    let known = || Vec::from_iter(Shell::value_variants().iter().map(Shell::to_string)).join(", ");
    let shell = Shell::from_str(shell, true)
        .map_err(|_| format!("unknown shell `{shell}`; the known ones are {}", known()))?;
    Ok(script_for(shell))
}

/// Every command with its options, from which the manual's reference is made.
pub fn definition() -> clap::Command {
    Cli::command()
}

fn script_for(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "lanecast", &mut script);
    String::from_utf8_lossy(&script).into()
}

fn obey(arguments: Vec<OsString>, console: &mut Console) -> Result<(), Error> {
    let cli = Cli::try_parse_from(iter::once("lanecast".into()).chain(arguments)).unwrap_or_else(
        |usage| {
            // It may also be help, or the version.
            if usage.use_stderr() {
                console.print_error_object(&Error::new(ErrorKind::Input, &usage));
            }
            usage.exit()
        },
    );
    console.is_json = cli.json;
    console.is_verbose = cli.verbose;
    match cli.command {
        Command::Request(request) => console.answer(&request),
        Command::Completions { shell } => {
            console.refuse_two([(true, "the script")])?;
            console.print(&script_for(shell))
        }
    }
}

/// The caller is in another process, and so cannot ask for the page later.
fn reply(console: &mut Console) -> Result<(), Error> {
    let request =
        io::read_to_string(io::stdin()).map_err(|error| Error::new(ErrorKind::Input, error))?;
    let (mut views, page) = embedding::views(Request::from_json(&request));
    views["html"] = json!(page.map(|mut page| page.to_html()).transpose()?);
    console.print(&views.to_string())
}
