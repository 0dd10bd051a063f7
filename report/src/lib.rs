//! Shows lanecast's results in a terminal, in a browser and in a spreadsheet.
//!
//! Each result becomes a [`Report`]: an answer, a few notes on how sure it is, and the tables and
//! pictures behind it. A report can then be rendered as text, brief or in full, or as one
//! self-contained page.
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
mod notes;
mod table;
mod terminal;
mod text;
mod views;

use std::fmt;

pub use csv::{sweep_csv, upgrades_csv};
pub use html::RenderError;
pub use terminal::Screen;
pub use text::printable;
pub use views::CaseView;

use chart::{Bars, HeatMap, Scatter};
use lanecast_advisor::Rewrite;
use lanes::Lanes;
use notes::Notes;
use table::Table;

/// A result, ready to be shown. The wording and layout may change between releases.
pub struct Report {
    title: &'static str,
    /// Doubts that come before the answer.
    lead: Vec<String>,
    answer: String,
    notes: Notes,
    warnings: Vec<String>,
    sections: Vec<Section>,
    /// The rest is only for a page, whose reader did not type the command.
    request: Vec<(&'static str, Vec<String>)>,
    hypothesis: Option<String>,
    fixes: Vec<Fix>,
    /// The runs that a page shows only when asked: those after its fixes, or of its other cases.
    spare_runs: Vec<Lanes>,
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("answer", &self.answer).finish_non_exhaustive()
    }
}

struct Section {
    heading: String,
    content: Content,
    reach: Reach,
}

/// The shortest view that has a section. Each longer one has it too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Brief,
    FullText,
    Page,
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

/// A finding or a step of a plan.
struct Item {
    headline: String,
    cause: String,
    place: String,
    /// What a brief answer has in place of those two.
    summary: String,
    /// What to change, and what to check before that.
    advice: Vec<String>,
    /// Lines to be pasted into a program.
    code: Option<String>,
    /// All of its places, if there are more than it names.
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

impl Report {
    fn new(title: &'static str, answer: String) -> Self {
        Self {
            title,
            lead: Vec::new(),
            answer,
            notes: Notes::default(),
            warnings: Vec::new(),
            sections: Vec::new(),
            request: Vec::new(),
            hypothesis: None,
            fixes: Vec::new(),
            spare_runs: Vec::new(),
        }
    }

    /// Adds a note that bears on the reader's decision. A brief answer has room for the first few.
    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.main.push(note.into());
    }

    /// Adds a note on how the answer came about, which a brief answer leaves out.
    pub fn detail(&mut self, detail: impl Into<String>) {
        self.notes.details.push(detail.into());
    }

    /// Adds to the note on how sure the answer is, which every reader sees.
    pub fn add_to_confidence(&mut self, sentence: &str) {
        let before = self.notes.confidence.take().map(|before| before + " ");
        self.notes.confidence = Some(before.unwrap_or_default() + sentence);
    }

    /// All notes, with those of a brief answer first.
    pub fn notes(&self) -> Vec<String> {
        self.notes.all().into_iter().map(String::from).collect()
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

    fn section(&mut self, reach: Reach, heading: impl Into<String>, content: Content) {
        self.sections.push(Section { heading: heading.into(), content, reach });
    }
}
