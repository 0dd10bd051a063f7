//! Standard output, standard error and files.

use std::{
    fmt::Display,
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use lanecast_model::Format;
use lanecast_report::{Report, printable};
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::{failure::Failure, input::format_of, progress::Progress};

const PIPED_WIDTH: usize = 100;

pub struct Console {
    pub json: bool,
    pub progress: Progress,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json, progress: Progress::start() }
    }

    /// Prints `data` as JSON or `report` as text, whichever was asked for.
    pub fn show(&self, data: &impl Serialize, report: &Report) -> Result<(), Failure> {
        if self.json { self.print_json(data) } else { self.print(&report.to_terminal(width())) }
    }

    pub fn print_json(&self, data: &impl Serialize) -> Result<(), Failure> {
        self.print(&(serde_json::to_string_pretty(data)? + "\n"))
    }

    /// Styles are dropped in a pipe and under `NO_COLOR`. A reader that has gone is no error.
    pub fn print(&self, text: &str) -> Result<(), Failure> {
        self.progress.clear();
        let mut stdout = anstream::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::new(format!("cannot print: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub fn warn(&self, warnings: &[impl Display]) {
        for warning in warnings {
            // A warning that cannot be shown is no reason to stop.
            let _ = self.progress.suspend(|| {
                writeln!(anstream::stderr(), "warning: {}", printable(&warning.to_string()))
            });
        }
    }
}

fn width() -> usize {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse::<u16>().ok());
    let actual = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
    asked.or_else(actual).filter(|&width| width > 0).map_or(PIPED_WIDTH, usize::from)
}

/// A file that appears whole or not at all. Claiming it first finds a bad path before any work.
pub struct OutputFile {
    path: PathBuf,
    /// None for what cannot be replaced, such as `/dev/null` or a pipe.
    draft: Option<NamedTempFile>,
}

impl OutputFile {
    /// It must not be one of the `inputs` that it is made from.
    pub fn claim(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self, Failure> {
        if path.is_dir() {
            return Err(Failure::in_file(path, "cannot write it: it is a folder"));
        }
        if path.exists() && !path.is_file() {
            return Ok(Self { path: path.into(), draft: None });
        }
        // A link is written through, and not replaced.
        let target = fs::canonicalize(path)
            .or_else(|_| std::path::absolute(path))
            .map_err(|error| unwritable(path, error))?;
        if inputs.iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == target)) {
            return Err(Failure::in_file(
                path,
                "this is an input; choose another file for the output",
            ));
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(
            fs::metadata(&target)
                .map_or(std::os::unix::fs::PermissionsExt::from_mode(0o666), |old| {
                    old.permissions()
                }),
        );
        let draft = builder
            .tempfile_in(target.parent().unwrap_or(&target))
            .map_err(|error| unwritable(path, error.kind()))?;
        Ok(Self { path: target, draft: Some(draft) })
    }

    /// Claims the file of an option, if it was given.
    pub fn claim_optional(
        path: Option<&PathBuf>,
        inputs: &[impl AsRef<Path>],
    ) -> Result<Option<Self>, Failure> {
        path.map(|path| Self::claim(path, inputs)).transpose()
    }

    pub fn write_with(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let fill = |file: &fs::File| {
            let mut buffered = BufWriter::new(file);
            write(&mut buffered).and_then(|()| buffered.flush())
        };
        let written = match self.draft {
            Some(draft) => fill(draft.as_file())
                .and_then(|()| draft.persist(&self.path).map(drop).map_err(Into::into)),
            None => fs::File::create(&self.path).and_then(|file| fill(&file)),
        };
        written.map_err(|error| unwritable(&self.path, error))
    }

    pub fn write(self, text: &str) -> Result<(), Failure> {
        self.write_with(|file| file.write_all(text.as_bytes()))
    }

    /// Writes `value` in `format`.
    pub fn write_as(self, format: Format, value: &impl Serialize) -> Result<(), Failure> {
        let text = format.write(value).map_err(|error| Failure::in_file(&self.path, error))?;
        self.write(&text)
    }

    /// Writes a schedule in the syntax of the file's ending.
    pub fn write_schedule(self, schedule: &lanecast_model::Schedule) -> Result<(), Failure> {
        let format = format_of(&self.path).unwrap_or(Format::Toml);
        let text = schedule.write(format).map_err(|error| Failure::in_file(&self.path, error))?;
        self.write(&text)
    }
}

fn unwritable(path: &Path, cause: impl Display) -> Failure {
    Failure::in_file(path, format!("cannot write it: {cause}"))
}
