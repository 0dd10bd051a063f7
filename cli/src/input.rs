//! Reads the files that commands are given. `-` is standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytes;
use lanecast_model::{Error, Format, Profile};
use lanecast_traces::{Import, Selection};

use crate::failure::Failure;

const HEAD: u64 = 1 << 16;
/// A trace from a pipe is put in a file first, since SQLite needs one.
const LARGEST_PIPED_TRACE: u64 = 16 << 30;

/// A file of which only the start has been read.
pub struct Input {
    path: PathBuf,
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

/// A text file, kept so that errors can point into it.
pub struct Document {
    path: PathBuf,
    text: String,
    format: Format,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let unreadable = |error| unreadable(path, error);
        let mut rest: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).map_err(unreadable)?)
        };
        let mut head = Vec::new();
        rest.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;
        Ok(Self { path: path.into(), head, rest })
    }

    pub fn is_trace(&self) -> bool {
        lanecast_traces::is_trace(&self.path, &self.head)
    }

    pub fn import(self, selection: &Selection) -> Result<Import, Failure> {
        let import = |file: &Path| {
            lanecast_traces::import(file, selection)
                .map_err(|error| Failure::in_file(&self.path, error))
        };
        if self.path.is_file() {
            return import(&self.path);
        }
        let mut copy = tempfile::NamedTempFile::new()?;
        io::copy(&mut self.head.chain(self.rest).take(LARGEST_PIPED_TRACE), &mut copy)?;
        import(copy.path())
    }

    pub fn document(self) -> Result<Document, Failure> {
        let looks_like_json =
            || self.head.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{');
        let format = format_of(&self.path).unwrap_or(if looks_like_json() {
            Format::Json
        } else {
            Format::Toml
        });
        // One byte over the limit is enough for the parser to refuse the document.
        let mut bytes =
            DecodeReaderBytes::new(self.head.chain(self.rest)).take(format.size_limit().get() + 1);
        let mut text = String::new();
        bytes.read_to_string(&mut text).map_err(|error| unreadable(&self.path, error))?;
        Ok(Document { path: self.path, text, format })
    }
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Input::open(path)?.document()
    }

    pub fn parse<T>(
        &self,
        parse: impl FnOnce(&str, Format) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        parse(&self.text, self.format).map_err(|error| self.blame(&error))
    }

    pub fn blame(&self, error: &Error) -> Failure {
        Failure::in_text(&self.path, &self.text, self.format, error)
    }
}

/// The syntax that a file's ending stands for.
pub fn format_of(path: &Path) -> Option<Format> {
    match &*path.extension()?.to_string_lossy().to_lowercase() {
        "json" => Some(Format::Json),
        "toml" => Some(Format::Toml),
        _ => None,
    }
}

/// A built-in profile, or else the one in a file.
pub fn profile(name: &str) -> Result<Profile, Failure> {
    let path = Path::new(name);
    Profile::built_in(name).or_else(|unknown| {
        if name == "-"
            || path.exists()
            || format_of(path).is_some()
            || name.contains(std::path::is_separator)
        {
            Document::read(path)?.parse(|text, _| Profile::parse(text))
        } else {
            Err(unknown.into())
        }
    })
}

fn unreadable(path: &Path, error: io::Error) -> Failure {
    Failure::in_file(path, format!("cannot read it: {error}"))
}
