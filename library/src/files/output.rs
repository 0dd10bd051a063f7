//! Writes a file whole or not at all.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use lanecast_model::{Abridged, Format, Schedule, unless_cancelled, write_or_abridge};
use serde::Serialize;

use super::{
    drafts::Draft,
    ending::{format_of, is_packed},
    identity::{Identity, is_standard_error, is_standard_output},
};
use crate::Error;

/// Linux gives up after as many.
const MOST_LINKS: usize = 40;

/// A place that was found fit to write to. Nothing is there until it is written.
pub(crate) struct Output {
    path: PathBuf,
    target: Target,
}

enum Target {
    StandardOutput,
    /// What cannot be replaced, such as `/dev/null` or a pipe.
    Stream,
    File {
        folder: PathBuf,
        file: PathBuf,
    },
}

impl Output {
    pub(super) fn check(path: &Path) -> Result<Self, Error> {
        let target = Target::at(path).map_err(|error| Error::unwritable(path, error))?;
        Ok(Self { path: path.into(), target })
    }

    pub(super) fn identity(&self) -> Option<Identity> {
        match &self.target {
            Target::StandardOutput => Some(Identity::of_standard_output()),
            Target::Stream => Identity::of_file(&self.path),
            Target::File { file, .. } => {
                Some(Identity::of_file(file).unwrap_or_else(|| Identity::New(file.clone())))
            }
        }
    }

    pub(crate) fn write_with(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let fill = |sink: &mut dyn Write| {
            let mut buffered = BufWriter::new(sink);
            write(&mut buffered)?;
            unless_cancelled().map_err(io::Error::other)?;
            buffered.flush()
        };
        self.target.write(&self.path, fill).map_err(|error| Error::unwritable(&self.path, error))
    }

    /// Writes it in the syntax of the file's ending.
    pub(crate) fn write_document(self, value: &impl Serialize) -> Result<(), Error> {
        let format = format_of(&self.path).unwrap_or(Format::Toml);
        self.write_as(format, value)
    }

    pub(crate) fn write_as(self, format: Format, value: &impl Serialize) -> Result<(), Error> {
        let text = format.write(value).map_err(|error| Error::unwritable(&self.path, error))?;
        self.write_text(&text)
    }

    /// Writes a schedule in the syntax of the file's ending. Warns if it had to be abridged.
    pub(crate) fn write_schedule(self, schedule: Schedule) -> Result<Option<String>, Error> {
        let format = format_of(&self.path).unwrap_or(Format::Toml);
        let (text, abridged) = write_or_abridge(schedule, format)
            .map_err(|error| Error::unwritable(&self.path, error))?;
        self.write_text(&text)?;
        Ok(abridged.map(|abridged| note_on(abridged, format)))
    }

    pub(crate) fn write_text(self, text: &str) -> Result<(), Error> {
        self.write_with(|sink| sink.write_all(text.as_bytes()))
    }
}

fn note_on(abridged: Abridged, format: Format) -> String {
    let lost = match abridged {
        Abridged::Names => "shortened kernel names",
        Abridged::Places => {
            "shortened kernel names, and kernels' origins name only their operators"
        }
    };
    let limit = format.size_limit();
    format!(
        "To be within the limit of {limit}, the file has {lost}. JSON, or a part of the trace, has more room."
    )
}

impl Target {
    fn at(path: &Path) -> io::Result<Self> {
        if is_standard_output(path) {
            return Ok(Self::StandardOutput);
        }
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::Error::other("it is a folder"));
        }
        if is_standard_error(path) || (path.exists() && !path.is_file()) {
            return Ok(Self::Stream);
        }
        if is_packed(path) {
            return Err(io::Error::other(
                "its ending promises a compressed file, and none is written; leave that ending out",
            ));
        }
        let Some((folder, file)) = resolve(path)? else { return Ok(Self::Stream) };
        if let Ok(old) = fs::metadata(&file) {
            // Replacing a file takes no permission of its own, so ask as one who writes into it.
            if old.permissions().readonly() {
                return Err(io::Error::other("it is read-only"));
            }
            File::options().write(true).open(&file)?;
        }
        Draft::private_in(&folder).map_err(|error| {
            io::Error::other(format!(
                "no file can be made in {}: {}",
                folder.display(),
                error.kind()
            ))
        })?;
        Ok(Self::File { folder, file })
    }

    fn write(
        &self,
        path: &Path,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        match self {
            Self::StandardOutput => match fill(&mut io::stdout().lock()) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                written => written,
            },
            Self::Stream => fill(&mut File::options().append(true).open(path)?),
            Self::File { folder, file } => {
                let draft = Draft::ordinary_in(folder)?;
                if let Ok(old) = fs::metadata(file) {
                    draft.file().set_permissions(old.permissions())?;
                }
                fill(&mut draft.file())?;
                draft.keep_as(file)
            }
        }
    }
}

/// The real folder and path of a file that may not exist yet. A link is written through.
///
/// None for an open descriptor such as `/dev/fd/3`, whose file the caller's shell has chosen to keep.
fn resolve(path: &Path) -> io::Result<Option<(PathBuf, PathBuf)>> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let name = path.file_name().ok_or_else(|| io::Error::other("it names no file"))?;
        let folder = real_folder(path.parent().unwrap_or(&path))?;
        if folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
        {
            return Ok(None);
        }
        let file = folder.join(name);
        match fs::read_link(&file) {
            Ok(linked) => path = folder.join(linked),
            Err(_) => return Ok(Some((folder, file))),
        }
    }
    Err(io::Error::other("its links lead in a circle"))
}

fn real_folder(folder: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(Path::new(".").join(folder)).map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            io::Error::other(format!("the folder {} does not exist", folder.display()))
        } else {
            error
        }
    })
}
