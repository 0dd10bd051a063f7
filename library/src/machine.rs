//! Chooses the profile that a prediction rests on.

use clap::Args;
use lanecast_model::Profile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error,
    default_profile::{self, default_profile},
    files::{Files, format_of},
    values::{Assignment, Input, assignments},
    workflow::Workflow,
};

#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Machine")]
#[serde(default)]
pub struct Machine {
    /// A built-in profile (see `lanecast profiles`) or a profile file [default: derived from a
    /// trace, or else the one saved by `calibrate --default`]
    #[arg(short, long, value_name = "NAME|FILE")]
    pub profile: Option<Input>,
    /// Override a parameter, such as link.lanes=8
    #[arg(long, value_name = "KEY=VALUE")]
    #[serde(deserialize_with = "assignments")]
    pub set: Vec<Assignment>,
    /// Do not scale kernels from the GPU that they were timed on
    #[arg(long)]
    pub keep_kernel_times: bool,
}

impl Machine {
    /// The profile that was asked for, or else `fallback`, or else the default, with the overrides applied.
    pub(crate) fn load(
        &self,
        fallback: Option<Profile>,
        workflow: &mut Workflow,
    ) -> Result<Profile, Error> {
        let base = match (&self.profile, fallback) {
            (Some(name), _) => named_profile(name, "profile", &mut workflow.files)?,
            (None, Some(fallback)) => fallback,
            (None, None) => {
                let file = default_profile().ok_or_else(|| Error::input(
                    "name a machine with --profile, such as `--profile h100`; `lanecast profiles` lists them, and `lanecast calibrate --default` saves this machine's",
                ))?;
                workflow.note(format!(
                    "The profile is this machine's default, from {}.",
                    file.display()
                ));
                workflow.files.read(&file.into(), "profile")?.profile()?
            }
        };
        self.overridden(&base)
    }

    pub(crate) fn overridden(&self, base: &Profile) -> Result<Profile, Error> {
        let mut profile = base.with_all(self.set.iter().map(|set| (&*set.key, &*set.value)))?;
        lanecast_catalogue::complete(&mut profile.gpu);
        Ok(profile)
    }
}

/// A built-in profile, or else the one in a file or a value, or else the default by its name.
pub(crate) fn named_profile(
    given: &Input,
    option: &str,
    files: &mut Files,
) -> Result<Profile, Error> {
    let Input::Path(path) = given else { return files.read(given, option)?.profile() };
    let name = path.to_string_lossy();
    let unknown = match Profile::built_in(&name) {
        Ok(profile) => return Ok(profile),
        Err(unknown) => unknown,
    };
    let is_meant_as_file = name == "-"
        || path.exists()
        || format_of(path).is_some()
        || name.contains(std::path::is_separator);
    if is_meant_as_file {
        files.read(given, option)?.profile()
    } else if name == default_profile::NAME {
        let unsaved =
            "this machine has no default profile; `lanecast calibrate --default` saves one";
        files
            .read(&default_profile().ok_or_else(|| Error::input(unsaved))?.into(), option)?
            .profile()
    } else {
        Err(unknown.into())
    }
}
