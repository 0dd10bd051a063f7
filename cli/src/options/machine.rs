use clap::Args;
use lanecast_model::Profile;

use crate::{failure::Failure, input};

#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineOptions {
    /// A built-in profile (see `lanecast profiles`) or a profile file; for a trace, derived from it
    /// if left out
    #[arg(short, long, value_name = "NAME|FILE")]
    profile: Option<String>,
    /// Override a parameter, such as link.lanes=8
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

impl MachineOptions {
    /// The profile that was asked for, or else `fallback`, with the overrides applied.
    pub fn load(&self, fallback: Option<Profile>) -> Result<Profile, Failure> {
        let base = match (&self.profile, fallback) {
            (Some(name), _) => input::profile(name)?,
            (None, Some(fallback)) => fallback,
            (None, None) => {
                return Err(Failure::new(
                    "name a machine with --profile, such as `--profile h100`; `lanecast profiles` lists them",
                ));
            }
        };
        self.overridden(&base)
    }

    pub fn overridden(&self, base: &Profile) -> Result<Profile, Failure> {
        Ok(base.with_all(self.set.iter().map(|(key, value)| (&**key, &**value)))?)
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like `link.lanes=8`")?;
    Ok((key.into(), value.into()))
}
