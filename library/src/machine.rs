//! Chooses the profile that a prediction rests on.

use clap::Args;
use lanecast_advisor::Variant;
use lanecast_catalogue::{complete, is_recorded_machine};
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
    /// Override a parameter, such as link.lanes=8, or kernel.speed, host.speed or rank.N.host.speed
    #[arg(long, value_name = "KEY=VALUE")]
    #[serde(deserialize_with = "assignments")]
    pub set: Vec<Assignment>,
    /// Do not scale kernels from the GPU that they were timed on
    #[arg(long)]
    pub keep_kernel_times: bool,
}

impl Machine {
    /// The profile that was asked for, or else the `recorded` one, or else the default, before the overrides.
    ///
    /// `recorded` is the machine that the job's trace ran on, if it has one.
    pub(crate) fn base(
        &self,
        recorded: Option<&Profile>,
        workflow: &mut Workflow,
    ) -> Result<Profile, Error> {
        let mut base = match (&self.profile, recorded) {
            (Some(name), _) => return profile_for(name, recorded, workflow),
            (None, Some(recorded)) => recorded.clone(),
            (None, None) => {
                let file = default_profile().ok_or_else(|| Error::input(
                    "name a machine with --profile, such as `--profile h100`; `lanecast profiles` lists them, and `lanecast calibrate --default` saves this machine's",
                ))?;
                workflow
                    .on_profile(format!("It is this machine's default, from {}.", file.display()));
                workflow.files.read(&file.into(), "profile")?.profile()?
            }
        };
        complete(&mut base.gpu);
        Ok(base)
    }

    pub(crate) fn overridden(&self, base: &Profile) -> Result<Variant, Error> {
        Ok(Variant::of(base.clone()).with(self.overrides())?)
    }

    /// For a job that is not carried to it, so that only the profile's own parameters can be set.
    pub(crate) fn load(&self, workflow: &mut Workflow) -> Result<Profile, Error> {
        Ok(self.base(None, workflow)?.with_all(self.overrides())?)
    }

    fn overrides(&self) -> impl Iterator<Item = (&str, &str)> {
        self.set.iter().map(|set| (&*set.key, &*set.value))
    }
}

/// The machine that `given` stands for, if the job's trace was `recorded` on another. The answer says
/// how much of that one stays.
pub(crate) fn profile_for(
    given: &Input,
    recorded: Option<&Profile>,
    workflow: &mut Workflow,
) -> Result<Profile, Error> {
    let mut profile = named_profile(given, "profile", &mut workflow.files)?;
    complete(&mut profile.gpu);
    let Some(recorded) = recorded else { return Ok(profile) };
    if is_built_in(given) {
        if is_recorded_machine(&profile, recorded) {
            let name = profile.name;
            workflow.detail(format!("The trace is from the GPU of `{name}`, so that stands for the machine as it was recorded."));
            let mut own = recorded.clone();
            own.name = name;
            return Ok(own);
        }
        workflow.on_profile(
            "A built-in profile brings its GPU and link, and the host stays as recorded.".into(),
        );
        profile = profile.with_host_of(recorded);
    } else if !profile.has_host_of(recorded) {
        workflow.warn([format!(
            "The profile `{}` brings all of its machine, with its host's calls and staging. The program's own work on the host stays as recorded.",
            profile.name
        )]);
    }
    if profile.gpu.count < recorded.gpu.count {
        profile.gpu.count = recorded.gpu.count;
        workflow.warn([format!(
            "The trace uses {0} GPUs, so the profile's GPU is taken {0} times; --device chooses one.",
            recorded.gpu.count
        )]);
    }
    Ok(profile)
}

pub(crate) fn is_built_in(given: &Input) -> bool {
    matches!(given, Input::Path(name) if Profile::built_in(&name.to_string_lossy()).is_ok())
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
