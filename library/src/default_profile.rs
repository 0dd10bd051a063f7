//! Finds the profile that stands for this machine when none is named.

use std::{fs, path::PathBuf};

use etcetera::BaseStrategy;

use crate::{Error, ErrorKind};

/// What `--profile` calls it.
pub(crate) const NAME: &str = "default";

/// The file of this machine's default profile, if one has been saved.
pub fn default_profile() -> Option<PathBuf> {
    Some(folder()?.join(file_name())).filter(|file| file.exists())
}

/// Where to save it. This makes the folder.
pub(crate) fn place() -> Result<PathBuf, Error> {
    let homeless = "there is no home folder for the default profile; set HOME";
    let folder = folder().ok_or_else(|| Error::new(ErrorKind::Output, homeless))?;
    fs::create_dir_all(&folder).map_err(|error| Error::unwritable(&folder, error))?;
    Ok(folder.join(file_name()))
}

fn folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("lanecast"))
}

fn file_name() -> String {
    format!("{NAME}.toml")
}
