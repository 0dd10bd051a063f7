//! Why a command stopped, and how that is shown.

use std::{fmt::Display, io::Write, path::Path, process::ExitCode};

use lanecast_model::Format;
use lanecast_report::printable;
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, Report};

/// A longer line, as in JSON that a program wrote, is not worth quoting.
const LONGEST_QUOTED_LINE: usize = 240;

pub struct Failure {
    message: String,
    /// The lines of a file around the fault.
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
        let (line, column) = (
            text[..offset].matches('\n').count() + 1,
            text[line_start..offset].chars().count() + 1,
        );
        let is_short =
            text[line_start..].lines().next().is_some_and(|line| line.len() <= LONGEST_QUOTED_LINE);
        Self {
            excerpt: if is_short { excerpt(text, offset) } else { String::new() },
            ..Self::new(format!("{}:{line}:{column}: {error}", path.display()))
        }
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

fn excerpt(text: &str, offset: usize) -> String {
    // Control characters become as many spaces as they have bytes, which keeps the offset true.
    let harmless = |c: char| {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            " ".repeat(c.len_utf8())
        } else {
            c.into()
        }
    };
    let line_end = text[offset..].find('\n').map_or(text.len(), |at| offset + at);
    let source: String = text[..line_end].chars().map(harmless).collect();
    let report =
        Report::new(MietteDiagnostic::new("").with_label(LabeledSpan::at(offset..offset, "here")))
            .with_source_code(source);
    let mut drawn = String::new();
    let handler =
        GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor()).with_context_lines(0);
    let _ = handler.render_report(&mut drawn, report.as_ref());
    // The message and the place have been said already.
    drawn.lines().filter(|line| line.contains(['│', '·'])).flat_map(|line| [line, "\n"]).collect()
}
