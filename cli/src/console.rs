//! Standard output and standard error.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anstream::adapter::strip_str;
use lanecast_library::{Answer, Error, ErrorKind, Observer, is_standard_output, report::printable};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{excerpt, progress::Bar, reply::Reply};

const PIPED_WIDTH: usize = 100;

/// What goes to standard output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Text,
    Json,
    Csv,
    /// An output file, and nothing beside it.
    File,
    /// Nothing: every view is kept for a program.
    Kept,
}

pub struct Console {
    view: View,
    bar: Bar,
    /// With `--json`, one object is printed, whatever happens after it.
    has_printed: bool,
    pub kept: Reply,
}

impl Console {
    pub fn new(view: View, bar: Bar) -> Self {
        Self { view, bar, has_printed: false, kept: Reply::default() }
    }

    pub fn has_text(&self) -> bool {
        matches!(self.view, View::Text | View::Kept)
    }

    pub fn observer(&self) -> &dyn Observer {
        &self.bar
    }

    pub fn switch_to(&mut self, view: View) -> Result<(), Error> {
        if self.view != View::Text {
            return Err(self.taken(view.name()));
        }
        self.view = view;
        Ok(())
    }

    /// Leaves standard output to an output file, if one of these goes there.
    pub fn make_way_for(&mut self, outputs: &[Option<&PathBuf>]) -> Result<(), Error> {
        if outputs.iter().flatten().any(|path| is_standard_output(path)) {
            self.switch_to(View::File)?;
        }
        Ok(())
    }

    /// Refuses `what`, which is text, if something else goes to standard output.
    pub fn require_text(&self, what: &str) -> Result<(), Error> {
        if self.has_text() { Ok(()) } else { Err(self.taken(what)) }
    }

    pub fn show<T: Serialize>(&mut self, answer: Answer<T>) -> Result<(), Error> {
        let check = answer.failed_check.clone().map_or(Ok(()), Err);
        if self.view == View::Kept {
            self.show_as(&answer.report.to_terminal(PIPED_WIDTH), answer.to_json())?;
            self.kept.page = Some(answer.into_page());
            return check;
        }
        self.warn(&answer.warnings);
        match self.view {
            View::Text => self.print(&answer.report.to_terminal(width()))?,
            View::Json => self.print_json(&answer.to_json())?,
            View::Csv | View::File | View::Kept => {}
        }
        check
    }

    /// For what has no report.
    pub fn show_as(&mut self, text: &str, json: Value) -> Result<(), Error> {
        match self.view {
            View::Json => self.print_json(&json),
            View::Text | View::Csv | View::File => self.print(text),
            View::Kept => {
                self.kept.text = strip_str(text).to_string();
                self.kept.json = json;
                Ok(())
            }
        }
    }

    pub fn show_csv(&mut self, csv: String) -> Result<(), Error> {
        match self.view {
            View::Csv => return self.print(&csv),
            View::Kept => self.kept.csv = Some(csv),
            View::Text | View::Json | View::File => {}
        }
        Ok(())
    }

    pub fn print_json(&mut self, value: &Value) -> Result<(), Error> {
        self.print(&format!("{value:#}\n"))
    }

    /// Styles are dropped in a pipe and under `NO_COLOR`. A reader that has gone is no error.
    fn print(&mut self, text: &str) -> Result<(), Error> {
        self.bar.clear();
        self.has_printed = true;
        let mut stdout = anstream::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::new(ErrorKind::Output, format!("cannot print: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub fn show_error(&mut self, error: &Error) {
        self.print_error_object(error);
        self.tell(&format!("error: {}", printable(&error.to_string())));
        if let Some(quoted) = error.excerpt().and_then(excerpt::render) {
            self.tell(&quoted);
        }
    }

    pub fn print_error_object(&mut self, error: &Error) {
        if self.view == View::Json && !self.has_printed {
            // Standard error has it too.
            let _ = self.print_json(&json!({ "error": error }));
        }
    }

    fn warn(&self, warnings: &[String]) {
        for warning in warnings {
            self.tell(&format!("warning: {}", printable(&warning.to_string())));
        }
    }

    fn tell(&self, line: &str) {
        self.bar.clear();
        // With standard error gone there is no one left to tell.
        let _ = writeln!(anstream::stderr(), "{line}");
    }

    fn taken(&self, by: &str) -> Error {
        let message = format!("{} and {by} cannot both go to standard output", self.view.name());
        Error::new(ErrorKind::Input, message)
    }
}

impl View {
    fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "--json",
            Self::Csv => "--csv",
            Self::File => "an output file",
            Self::Kept => "a result for Python",
        }
    }
}

fn width() -> usize {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse::<u16>().ok());
    let actual = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
    asked.or_else(actual).filter(|&width| width > 0).map_or(PIPED_WIDTH, usize::from)
}
