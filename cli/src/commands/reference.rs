//! The commands that only print what is built in.

use clap::{Args, CommandFactory, ValueEnum};
use lanecast_advisor::Pipeline;
use lanecast_model::{Format, Profile, Schedule};
use lanecast_report::Report;
use schemars::schema_for;
use serde_json::json;

use crate::{Cli, failure::Failure, input, output::Console};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast profiles
  lanecast profiles a100 > mine.toml")]
pub struct Profiles {
    /// A built-in profile or a file, to be printed with every parameter
    name: Option<String>,
}

impl Profiles {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let Some(name) = self.name else {
            let all: Vec<Profile> =
                Profile::built_in_names().map(Profile::built_in).collect::<Result<_, _>>()?;
            let entry = |profile: &Profile| json!({ "name": profile.name, "description": profile.description, "source": profile.source });
            return console.show(
                &json!({ "profiles": all.iter().map(entry).collect::<Vec<_>>() }),
                &Report::of_profiles()?,
            );
        };
        let profile = input::profile(&name)?;
        if console.json {
            console.print_json(&profile)
        } else {
            console.print(&Format::Toml.write(&profile)?)
        }
    }
}

#[derive(Args)]
#[command(after_help = "\
Example:
  lanecast header > lanecast.hpp")]
pub struct Header {}

impl Header {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        if console.json {
            console.print_json(&json!({ "header": lanecast_kernels::HEADER }))
        } else {
            console.print(lanecast_kernels::HEADER)
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum FileKind {
    Schedule,
    Profile,
    Pipeline,
}

#[derive(Args)]
#[command(after_help = "\
Example:
  lanecast schema schedule > schedule.schema.json")]
pub struct Schema {
    /// The kind of file
    #[arg(ignore_case = true)]
    kind: FileKind,
}

impl Schema {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        console.print_json(&match self.kind {
            FileKind::Schedule => schema_for!(Schedule).to_value(),
            FileKind::Profile => Profile::json_schema(),
            FileKind::Pipeline => schema_for!(Pipeline).to_value(),
        })
    }
}

#[derive(Args)]
#[command(after_help = "\
Example:
  lanecast completions bash > ~/.local/share/bash-completion/completions/lanecast")]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "lanecast", &mut script);
        console.print(&String::from_utf8_lossy(&script))
    }
}
