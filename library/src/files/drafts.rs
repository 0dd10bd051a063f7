//! Temporary files, which go even when the process is interrupted.

use std::{
    fs::{self, File},
    io, mem,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tempfile::{Builder, NamedTempFile};

static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Removes the temporary files of all running commands, and blocks them from making more.
///
/// It is for a process that is about to end without unwinding, as after Ctrl-C.
pub fn abandon_drafts() {
    let drafts = listed();
    for path in drafts.iter() {
        // One that has just become its output is gone already.
        let _ = fs::remove_file(path);
    }
    mem::forget(drafts);
}

/// A temporary file, which is removed unless it is kept.
pub(super) struct Draft {
    file: NamedTempFile,
    _listing: Listing,
}

struct Listing(PathBuf);

impl Draft {
    /// A draft that only its owner can read.
    pub(super) fn private_in(folder: &Path) -> io::Result<Self> {
        Self::create(&mut Builder::new(), folder)
    }

    /// A draft with the mode that any new file gets.
    pub(super) fn ordinary_in(folder: &Path) -> io::Result<Self> {
        let mut builder = Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        Self::create(&mut builder, folder)
    }

    pub(super) fn file(&self) -> &File {
        self.file.as_file()
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    pub(super) fn keep_as(self, path: &Path) -> io::Result<()> {
        self.file.persist(path).map(drop).map_err(|failure| failure.error)
    }

    fn create(builder: &mut Builder, folder: &Path) -> io::Result<Self> {
        let mut drafts = listed();
        let file = builder.prefix(".lanecast-").tempfile_in(folder)?;
        drafts.push(file.path().into());
        Ok(Self { _listing: Listing(file.path().into()), file })
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        listed().retain(|path| *path != self.0);
    }
}

fn listed() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}
