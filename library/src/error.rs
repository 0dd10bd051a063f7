//! Says why a command stopped.

use std::{fmt::Display, path::Path};

use lanecast_model::Format;
use lanecast_validation::HardwareError;
use serde::Serialize;

/// Why a command stopped. The message names the cause, and the place where there is one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    #[serde(skip)]
    excerpt: Option<Excerpt>,
}

/// What would have to change for a command to succeed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    /// A file or an option is mistaken, unreadable or beyond the limits.
    Input,
    /// An output cannot be written, or would destroy something.
    Output,
    /// There is no GPU, or a run on it failed.
    Gpu,
    /// A check that was asked for did not pass.
    Check,
    /// The observer cancelled the command.
    Cancelled,
}

/// The line of a file that is at fault.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt {
    /// The line's number, from 1.
    pub line: usize,
    pub before: String,
    pub rest: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), excerpt: None }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn excerpt(&self) -> Option<&Excerpt> {
        self.excerpt.as_ref()
    }

    pub(crate) fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn in_file(place: &str, cause: impl Display) -> Self {
        Self::input(format!("{place}: {cause}"))
    }

    pub(crate) fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::new(ErrorKind::Output, format!("{}: cannot write it: {cause}", path.display()))
    }

    /// A mistake in a document, with its line and column where these can be told.
    pub(crate) fn in_text(
        place: &str,
        text: &str,
        format: Format,
        mistake: &lanecast_model::Error,
    ) -> Self {
        let Some(offset) = format.locate(mistake, text) else {
            return Self::in_file(place, mistake);
        };
        let (above, below) = text.split_at(text.floor_char_boundary(offset));
        let excerpt = Excerpt {
            line: above.matches('\n').count() + 1,
            before: above.rsplit('\n').next().unwrap_or_default().into(),
            rest: below.lines().next().unwrap_or_default().into(),
        };
        let column = excerpt.before.chars().count() + 1;
        let message = format!("{place}:{}:{column}: {mistake}", excerpt.line);
        Self { kind: ErrorKind::Input, message, excerpt: Some(excerpt) }
    }
}

impl From<lanecast_model::Error> for Error {
    fn from(mistake: lanecast_model::Error) -> Self {
        Self::input(mistake)
    }
}

impl From<HardwareError> for Error {
    fn from(error: HardwareError) -> Self {
        let is_mistake = matches!(error, HardwareError::Schedule(_));
        Self::new(if is_mistake { ErrorKind::Input } else { ErrorKind::Gpu }, error)
    }
}
