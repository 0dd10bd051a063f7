//! Renders a report as text. Colour only adds to what the characters already say.

mod curve;
mod layout;
mod timeline;

use anstyle::Style;
use comfy_table::{CellAlignment, ContentArrangement, presets};

use self::layout::{INDENT, wrapped};
use crate::{Content, Item, Report, Table, printable};

const BOLD: Style = Style::new().bold();
const NARROWEST: usize = 30;

impl Report {
    /// Text that fits `width` columns, with ANSI styles that the caller strips where they are
    /// unwanted.
    pub fn to_terminal(&self, width: usize) -> String {
        let width = width.max(NARROWEST);
        let headlines = self.lead.iter().chain([&self.answer]);
        let mut lines = styled(BOLD, headlines.flat_map(|text| wrapped(text, "", width)).collect());
        lines.extend(self.notes.iter().flat_map(|note| wrapped(note, INDENT, width)));
        for section in self.sections.iter().filter(|section| section.is_in_text) {
            let body = match &section.content {
                Content::Table(table) => table_lines(table, width),
                Content::Items(items) => items
                    .iter()
                    .zip(1..)
                    .flat_map(|(item, number)| item_lines(number, item, width))
                    .collect(),
                Content::Paragraphs(all) => {
                    all.iter().flat_map(|text| wrapped(text, INDENT, width)).collect()
                }
                Content::Code(code) => {
                    code.lines().flat_map(|line| wrapped(line, INDENT, width)).collect()
                }
                Content::Timeline(runs) => {
                    runs.iter().flat_map(|run| timeline::lines(run, width)).collect()
                }
                Content::Bars(bars) => curve::lines(bars, width),
                // Their figures are all in the table beside them.
                Content::Scatter(_) | Content::HeatMap(_) => Vec::new(),
            };
            if !body.is_empty() {
                lines.push(String::new());
                lines.extend(styled(BOLD, wrapped(&section.heading, "", width)));
                lines.extend(body);
            }
        }
        lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }
}

fn styled(style: Style, lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("{style}{line}{style:#}")).collect()
}

fn item_lines(
    number: usize,
    Item { headline, paragraphs, code, .. }: &Item,
    width: usize,
) -> Vec<String> {
    let mut lines = styled(BOLD, wrapped(&format!("{number}. {headline}"), INDENT, width));
    lines.extend(paragraphs.iter().flat_map(|paragraph| wrapped(paragraph, "     ", width)));
    // Neither indented nor wrapped, so that it runs when it is pasted.
    if let Some(code) = code {
        lines.extend([""].into_iter().chain(code.lines()).chain([""]).map(printable));
    }
    lines
}

fn table_lines(table: &Table, width: usize) -> Vec<String> {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    grid.set_width(width.try_into().unwrap_or(u16::MAX));
    grid.set_header(table.columns.iter().map(|column| printable(&column.title)));
    grid.add_rows(
        table.rows.iter().take(table.brief).map(|row| row.iter().map(|cell| printable(cell))),
    );
    for (drawn, column) in grid.column_iter_mut().zip(&table.columns) {
        drawn.set_padding((2, 0));
        drawn.set_cell_alignment(if column.is_number {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    let left_out = table.rows.len().checked_sub(table.brief).filter(|&rows| rows > 0);
    grid.lines()
        .chain(left_out.into_iter().flat_map(|rows| {
            wrapped(&format!("and {rows} more, in --json and --html"), INDENT, width)
        }))
        .collect()
}
