//! Renders a report as text. Colour only adds to what the characters already say.

mod curve;
mod items;
mod layout;
mod table;
mod timeline;

use self::layout::{INDENT, bold, wrapped};
use crate::{Content, Reach, Report, text::count};

const NARROWEST: usize = 30;
/// The prompts before and after an answer take these lines of a screen.
const PROMPT_LINES: usize = 2;

/// The room that a brief answer has.
#[derive(Debug, Clone, Copy)]
pub struct Screen {
    pub columns: usize,
    pub lines: usize,
}

/// How much of a report is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    /// Only so many findings have more than their headline.
    Brief {
        findings: usize,
    },
    Full,
}

impl Report {
    /// All of it, as text that fits `width` columns, with ANSI styles that the caller strips where
    /// they are unwanted.
    pub fn to_terminal(&self, width: usize) -> String {
        joined(&self.lines(Extent::Full, width))
    }

    /// The same for only what to do, how sure that is, and the main table or picture. If there is
    /// more, the last line says that `how_to_see_all` shows it.
    pub fn to_brief(&self, screen: Screen, how_to_see_all: &str) -> String {
        // A long table is slow to set, and a note that is held back shows already that there is more.
        let shows_all_notes = self.notes.held_back().is_empty();
        let whole = shows_all_notes.then(|| self.lines(Extent::Full, screen.columns));
        let with = |findings| {
            let mut lines = self.lines(Extent::Brief { findings }, screen.columns);
            if whole.as_ref() != Some(&lines) {
                let more = format!("{how_to_see_all} shows {}.", self.what_is_held_back());
                lines.push(String::new());
                lines.extend(wrapped(&more, "", screen.columns.max(NARROWEST)));
            }
            lines
        };
        // The last findings give way, as the reader begins with the first.
        let fitting = (2..=self.fixes.len())
            .rev()
            .map(with)
            .find(|lines| lines.len() + PROMPT_LINES <= screen.lines);
        joined(&fitting.unwrap_or_else(|| with(1)))
    }

    fn what_is_held_back(&self) -> String {
        let all = if self.fixes.is_empty() { "every figure" } else { "each finding in full" };
        match self.notes.held_back().len() {
            0 => all.into(),
            notes => format!("{all}, and {}", count(notes, "more note")),
        }
    }

    fn lines(&self, extent: Extent, width: usize) -> Vec<String> {
        let width = width.max(NARROWEST);
        let (notes, reach, mut findings) = match extent {
            Extent::Brief { findings } => (self.notes.shown(), Reach::Brief, findings),
            Extent::Full => (self.notes.all(), Reach::FullText, usize::MAX),
        };
        let is_brief = extent != Extent::Full;
        let indented = |text: &str| wrapped(text, INDENT, width);

        let headlines = self.lead.iter().chain([&self.answer]);
        let mut lines = bold(headlines.flat_map(|text| wrapped(text, "", width)).collect());
        lines.extend(notes.into_iter().flat_map(indented));
        for section in self.sections.iter().filter(|section| section.reach <= reach) {
            let body = match &section.content {
                Content::Table(table) => table::lines(table, is_brief, width),
                Content::Items(items) => {
                    let told = items.len().min(findings);
                    findings -= told;
                    items::lines(items, told, is_brief, width)
                }
                Content::Paragraphs(all) => all.iter().flat_map(|text| indented(text)).collect(),
                Content::Code(code) => code.lines().flat_map(indented).collect(),
                Content::Timeline(runs) => timeline::lines(runs, is_brief, width),
                Content::Bars(bars) => curve::lines(bars, is_brief, width),
                // Their figures are all in the table beside them.
                Content::Scatter(_) | Content::HeatMap(_) => Vec::new(),
            };
            if !body.is_empty() {
                lines.push(String::new());
                lines.extend(bold(wrapped(&section.heading, "", width)));
                lines.extend(body);
            }
        }
        // A blank line after code is enough before the next section.
        lines.dedup_by(|next, line| line.is_empty() && next.is_empty());
        lines.pop_if(|last| last.is_empty());
        lines
    }
}

fn joined(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}
