//! Fits text to a number of columns.

use anstyle::Style;

use crate::printable;

pub(super) const INDENT: &str = "  ";
pub(super) const BOLD: Style = Style::new().bold();

pub(super) fn bold(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("{BOLD}{line}{BOLD:#}")).collect()
}

pub(super) fn wrapped(text: &str, indent: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .initial_indent(indent)
        .subsequent_indent(indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = printable(text);
    textwrap::wrap(&text, options)
        .into_iter()
        .filter(|line| !line.trim().is_empty())
        .map(String::from)
        .collect()
}

/// `text`, cut or padded to exactly `width` columns.
pub(super) fn fitted(text: &str, width: usize) -> String {
    let mut text = printable(text);
    while textwrap::core::display_width(&text) > width {
        text.pop();
    }
    format!("{text}{}", " ".repeat(width - textwrap::core::display_width(&text)))
}
