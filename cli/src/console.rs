//! Prints a reply on standard output, and warnings and errors on standard error.

use std::io::{self, IsTerminal, Write};

use lanecast_library::{
    Error, ErrorKind, Request, TextView,
    embedding::PIPE,
    report::{Screen, printable},
    request::Whatif,
};
use serde_json::json;

use crate::{excerpt, progress::Bar};

pub struct Console {
    pub is_json: bool,
    pub is_verbose: bool,
    pub bar: Bar,
    /// With `--json`, one object is printed, whatever happens after it.
    pub has_printed: bool,
}

impl Console {
    /// Runs `request`, and prints the view that it asks for.
    pub fn answer(&mut self, request: &Request) -> Result<(), Error> {
        let is_csv = matches!(request, Request::Whatif(Whatif { csv: true, .. }));
        let is_file = request.writes_to_standard_output();
        let has_timeline = request.pictures().is_some_and(|pictures| pictures.timeline);
        // These two change the text, and so go with each other.
        let (is_text, text_option) =
            if has_timeline { (true, "--timeline") } else { (self.is_verbose, "--verbose") };
        self.refuse_two([(is_csv, "--csv"), (is_file, "an output file"), (is_text, text_option)])?;

        let mut reply = request.run(&self.bar)?;
        let warnings = Vec::from_iter(
            reply.warnings.iter().map(|text| format!("warning: {}", printable(text))),
        );
        warnings.iter().for_each(|warning| self.tell(warning));
        if self.is_json {
            self.print(&format!("{:#}\n", reply.json))?;
        } else if is_csv {
            self.print(&reply.csv.unwrap_or_default())?;
        } else if !is_file {
            self.print(&reply.to_text(self.text_view(&warnings))?)?;
        }
        reply.failed_check.map_or(Ok(()), Err)
    }

    fn text_view(&self, warnings: &[String]) -> TextView<'static> {
        let Screen { columns, mut lines } = screen();
        if self.is_verbose {
            return TextView::Full { columns };
        }
        if io::stderr().is_terminal() {
            let taken = warnings.iter().map(|warning| warning.chars().count().div_ceil(columns));
            lines = lines.saturating_sub(taken.sum());
        }
        TextView::Brief(Screen { columns, lines }, "--verbose")
    }

    /// Of the `views` that are asked for, and `--json`, only one can be printed.
    pub fn refuse_two<const N: usize>(&self, views: [(bool, &str); N]) -> Result<(), Error> {
        let mut asked = [(self.is_json, "--json")].into_iter().chain(views).filter(|view| view.0);
        let (Some((_, first)), Some((_, second))) = (asked.next(), asked.next()) else {
            return Ok(());
        };
        Err(Error::new(
            ErrorKind::Input,
            format!("{first} and {second} cannot both go to standard output"),
        ))
    }

    /// Styles are dropped in a pipe and under `NO_COLOR`. A reader that has gone is no error.
    pub fn print(&mut self, text: &str) -> Result<(), Error> {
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
        if self.is_json && !self.has_printed {
            // Standard error has it too.
            let _ = self.print(&format!("{:#}\n", json!({ "error": error })));
        }
    }

    fn tell(&self, line: &str) {
        self.bar.clear();
        // With standard error gone there is no one left to tell.
        let _ = writeln!(anstream::stderr(), "{line}");
    }
}

fn screen() -> Screen {
    let actual = terminal_size::terminal_size_of(io::stdout());
    let size = |variable, actual: Option<u16>| {
        let asked = std::env::var(variable).ok().and_then(|size| size.parse().ok());
        asked.or(actual).filter(|&size| size > 0).map(usize::from)
    };
    Screen {
        columns: size("COLUMNS", actual.map(|(width, _)| width.0)).unwrap_or(PIPE.columns),
        lines: size("LINES", actual.map(|(_, height)| height.0)).unwrap_or(PIPE.lines),
    }
}
