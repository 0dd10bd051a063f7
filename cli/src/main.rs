//! The `lanecast` command: arguments in, a view out.

mod commands;
mod failure;
mod input;
mod options;
mod output;
mod progress;

use std::process::ExitCode;

use clap::Parser;

use commands::Command;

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
    let cli = Cli::parse();
    let console = output::Console::new(cli.json);
    match cli.command.run(&console) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            console.progress.clear();
            failure.report()
        }
    }
}
