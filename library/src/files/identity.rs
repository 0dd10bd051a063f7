//! Tells when two paths lead to one file.

use std::path::{Path, PathBuf};

use file_id::{FileId, get_file_id};

const STANDARD_INPUT: &str = "/dev/stdin";
const STANDARD_OUTPUT: &str = "/dev/stdout";
const STANDARD_ERROR: &str = "/dev/stderr";
const NOWHERE: &str = "/dev/null";

/// The same for every spelling of a file's path, and for every link to it.
#[derive(PartialEq)]
pub(super) enum Identity {
    Existing(FileId),
    /// A file that is yet to be made, by its real folder and its name.
    New(PathBuf),
    /// Standard output, unless that is an ordinary file.
    StandardOutput,
}

impl Identity {
    pub(super) fn of_input(path: &Path) -> Option<Self> {
        Self::of_file(if path == "-" { Path::new(STANDARD_INPUT) } else { path })
    }

    pub(super) fn of_standard_output() -> Self {
        Self::of_file(Path::new(STANDARD_OUTPUT)).unwrap_or(Self::StandardOutput)
    }

    /// None for a device or a pipe, which holds nothing that could be destroyed.
    pub(super) fn of_file(path: &Path) -> Option<Self> {
        if path.is_file() { get_file_id(path).ok().map(Self::Existing) } else { None }
    }
}

/// Whether an output at `path` goes to standard output. The caller should then print nothing there.
pub(crate) fn is_standard_output(path: &Path) -> bool {
    path == "-" || path == STANDARD_OUTPUT || leads_to(path, STANDARD_OUTPUT)
}

pub(super) fn is_standard_error(path: &Path) -> bool {
    leads_to(path, STANDARD_ERROR)
}

fn leads_to(path: &Path, stream: &str) -> bool {
    let Ok(id) = get_file_id(path) else { return false };
    let is_at = |other| get_file_id(other).is_ok_and(|other| other == id);
    is_at(stream) && !is_at(NOWHERE)
}
