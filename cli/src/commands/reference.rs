//! The commands that only print what is built in.

use clap::{Args, CommandFactory};
use lanecast_library::{Error, FileKind, HEADER, model::Format, profile, profiles, schema};
use serde_json::json;

use crate::{Cli, console::Console, options::keyword};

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
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        let Some(name) = self.name else { return console.show(profiles()?) };
        let profile = profile(&name)?;
        console.show_as(&Format::Toml.write(&profile)?, json!(profile))
    }
}

#[derive(Args)]
#[command(after_help = "\
Example:
  lanecast header > lanecast.hpp")]
pub struct Header {}

impl Header {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.show_as(HEADER, json!({ "header": HEADER, "warnings": [] }))
    }
}

#[derive(Args)]
#[command(after_help = "\
Example:
  lanecast schema schedule > schedule.schema.json")]
pub struct Schema {
    /// The kind of file
    #[arg(value_parser = keyword::<FileKind>())]
    kind: FileKind,
}

impl Schema {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        let schema = schema(self.kind);
        console.show_as(&format!("{schema:#}\n"), schema)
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
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.require_text("the script")?;
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "lanecast", &mut script);
        console.show_as(&String::from_utf8_lossy(&script), json!({}))
    }
}
