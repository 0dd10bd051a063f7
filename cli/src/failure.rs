//! Why a command stopped, and how that is shown.

use std::{fmt::Display, io::Write, path::Path, process::ExitCode};

use lanecast_model::Format;
use lanecast_report::printable;

/// A longer line, as in JSON that a program wrote, is not worth quoting.
const LONGEST_QUOTED_LINE: usize = 240;

pub struct Failure {
    message: String,
    /// The line at fault, and a mark under the place.
    excerpt: String,
    status: u8,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), excerpt: String::new(), status: 2 }
    }

    /// A check that the user asked for did not pass.
    pub fn check(message: impl Display) -> Self {
        Self { status: 1, ..Self::new(message) }
    }

    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::new(format!("{}: {cause}", path.display()))
    }

    /// A mistake in a document, with its line and column where these can be told.
    pub fn in_text(path: &Path, text: &str, format: Format, error: &lanecast_model::Error) -> Self {
        let Some(offset) =
            format.locate(error, text).map(|offset| text.floor_char_boundary(offset))
        else {
            return Self::in_file(path, error);
        };
        let line_start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
        let (before, quoted) =
            (&text[line_start..offset], text[line_start..].lines().next().unwrap_or_default());
        let (line, column) = (text[..offset].matches('\n').count() + 1, before.chars().count() + 1);
        let mut failure = Self::new(format!("{}:{line}:{column}: {error}", path.display()));
        if quoted.len() <= LONGEST_QUOTED_LINE {
            let indent = printable(before).chars().count();
            failure.excerpt = format!("  {}\n  {:indent$}^\n", printable(quoted), "");
        }
        failure
    }

    pub fn report(&self) -> ExitCode {
        // With standard error gone there is no one left to tell.
        let _ = write!(anstream::stderr(), "error: {}\n{}", printable(&self.message), self.excerpt);
        self.status.into()
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}
