//! Chooses the profile that a prediction rests on.

use std::path::Path;

use lanecast_model::Profile;

use crate::{
    Error,
    default_profile::{self, default_profile},
    files::{Files, format_of},
    workflow::Workflow,
};

/// The machine to predict for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Machine {
    /// A built-in profile's name, or a profile file. If it is left out, it is derived from a trace, or
    /// else is this machine's [default](default_profile()).
    pub profile: Option<String>,
    /// Parameters to override, each as its key and its value.
    pub set: Vec<(String, String)>,
    /// Whether kernels keep their times on a GPU other than the one that they were timed on.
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
            (Some(name), _) => named_profile(name, &mut workflow.files)?,
            (None, Some(fallback)) => fallback,
            (None, None) => {
                let file = default_profile().ok_or_else(|| Error::input(
                    "name a machine with --profile, such as `--profile h100`; `lanecast profiles` lists them, and `lanecast calibrate --default` saves this machine's",
                ))?;
                workflow.note(format!(
                    "The profile is this machine's default, from {}.",
                    file.display()
                ));
                read_profile(&file, &mut workflow.files)?
            }
        };
        self.overridden(&base)
    }

    pub(crate) fn overridden(&self, base: &Profile) -> Result<Profile, Error> {
        let mut profile = base.with_all(self.set.iter().map(|(key, value)| (&**key, &**value)))?;
        lanecast_catalogue::complete(&mut profile.gpu);
        Ok(profile)
    }
}

/// A built-in profile, or else the one in a file, or else the default by its name.
pub(crate) fn named_profile(name: &str, files: &mut Files) -> Result<Profile, Error> {
    let unknown = match Profile::built_in(name) {
        Ok(profile) => return Ok(profile),
        Err(unknown) => unknown,
    };
    let path = Path::new(name);
    let is_meant_as_file = name == "-"
        || path.exists()
        || format_of(path).is_some()
        || name.contains(std::path::is_separator);
    if is_meant_as_file {
        read_profile(path, files)
    } else if name == default_profile::NAME {
        let unsaved =
            "this machine has no default profile; `lanecast calibrate --default` saves one";
        read_profile(&default_profile().ok_or_else(|| Error::input(unsaved))?, files)
    } else {
        Err(unknown.into())
    }
}

fn read_profile(path: &Path, files: &mut Files) -> Result<Profile, Error> {
    files.read(path)?.parse(|text, _| Profile::parse(text))
}
