//! Shows lanecast's results in a terminal, in a browser and in a spreadsheet.
//!
//! Each result becomes a [`Report`]: an answer, a few notes on how sure it is, and the tables and
//! pictures behind it. A report can then be rendered as text or as one self-contained page.
//!
//! ```
//! use lanecast_report::Report;
//!
//! let text = Report::of_profiles()?.to_terminal(100);
//! assert!(text.contains("h100"));
//! # Ok::<(), lanecast_model::Error>(())
//! ```
#![cfg_attr(not(test), warn(clippy::wildcard_enum_match_arm))]

mod chart;
mod csv;
mod html;
mod lanes;
mod terminal;
mod text;
mod views;

use std::fmt;

pub use csv::{sweep_csv, upgrades_csv};
pub use html::RenderError;
pub use text::printable;

use chart::{Bars, HeatMap, Scatter};
use lanecast_advisor::Rewrite;
use lanes::Lanes;

/// A result, ready to be shown. The wording and layout may change between releases.
pub struct Report {
    title: &'static str,
    /// Doubts that come before the answer.
    lead: Vec<String>,
    answer: String,
    notes: Vec<String>,
    warnings: Vec<String>,
    sections: Vec<Section>,
    /// The rest is only for a page, whose reader did not type the command.
    request: Vec<(&'static str, Vec<String>)>,
    hypothesis: Option<String>,
    fixes: Vec<Fix>,
    /// The runs after those fixes.
    rewritten: Vec<Lanes>,
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("answer", &self.answer).finish_non_exhaustive()
    }
}

struct Section {
    heading: String,
    content: Content,
    is_in_text: bool,
}

enum Content {
    Table(Table),
    Items(Vec<Item>),
    Paragraphs(Vec<String>),
    /// Lines to be pasted into a program.
    Code(String),
    /// Runs on one axis of time.
    Timeline(Vec<Lanes>),
    Bars(Bars),
    Scatter(Scatter),
    HeatMap(HeatMap),
}

struct Item {
    headline: String,
    paragraphs: Vec<String>,
    /// Lines to be pasted into a program.
    code: Option<String>,
    /// All the places of which the paragraphs name the first few.
    places: Vec<String>,
    /// Its index among the report's fixes.
    fix: usize,
}

/// A finding, as a timeline shows it.
struct Fix {
    name: String,
    /// The rewrites that are made before it is found.
    before: Vec<Rewrite>,
    /// Its operations in the schedule after those.
    sites: Vec<usize>,
    rewrite: Option<Rewrite>,
}

impl Fix {
    fn after(&self) -> Option<Vec<Rewrite>> {
        Some([&self.before[..], &[self.rewrite?]].concat())
    }

    /// What `--rewrite` calls them.
    fn key(rewrites: &[Rewrite]) -> String {
        rewrites.iter().map(<&str>::from).collect::<Vec<_>>().join(",")
    }
}

struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
    /// A terminal shows this many rows.
    brief: usize,
    link: RowLink,
}

/// What the rows of a table lead to, on a page.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RowLink {
    Nothing,
    /// Those of its name, in the timeline.
    Operations,
    /// Its point in the scatter.
    Case,
}

struct Column {
    title: String,
    is_number: bool,
}

impl Report {
    fn new(title: &'static str, answer: String) -> Self {
        Self {
            title,
            lead: Vec::new(),
            answer,
            notes: Vec::new(),
            warnings: Vec::new(),
            sections: Vec::new(),
            request: Vec::new(),
            hypothesis: None,
            fixes: Vec::new(),
            rewritten: Vec::new(),
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Puts a doubt before the answer.
    pub fn lead_with(&mut self, doubt: impl Into<String>) {
        self.lead.push(doubt.into());
    }

    /// Adds a warning to the page. The text for a terminal leaves it out, for standard error.
    pub fn warn(&mut self, warning: String) {
        if !self.lead.contains(&warning) && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Says on the page what was asked, such as the `Input` or the `Options`.
    pub fn rests_on(&mut self, label: &'static str, given: Vec<String>) {
        self.request.push((label, given));
    }

    /// Says above the page's answer that it is not about the program as it is.
    pub fn suppose(&mut self, hypothesis: String) {
        self.hypothesis = Some(hypothesis);
    }

    fn has_timeline(&self) -> bool {
        self.sections.iter().any(|section| matches!(section.content, Content::Timeline(_)))
    }

    fn section(&mut self, heading: impl Into<String>, content: Content) {
        self.sections.push(Section { heading: heading.into(), content, is_in_text: true });
    }

    fn page_section(&mut self, heading: impl Into<String>, content: Content) {
        self.sections.push(Section { heading: heading.into(), content, is_in_text: false });
    }
}

impl Table {
    /// A title that starts with `>` heads a column of numbers.
    fn new<T: AsRef<str>>(
        titles: impl IntoIterator<Item = T>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let column = |title: T| Column {
            title: title.as_ref().trim_start_matches('>').into(),
            is_number: title.as_ref().starts_with('>'),
        };
        Self {
            columns: titles.into_iter().map(column).collect(),
            rows: rows.into_iter().collect(),
            brief: usize::MAX,
            link: RowLink::Nothing,
        }
    }

    fn brief(self, brief: usize) -> Self {
        Self { brief, ..self }
    }

    fn with_rows(self, link: RowLink) -> Self {
        Self { link, ..self }
    }
}
