//! Fits text to a number of columns.

use crate::printable;

pub(super) const INDENT: &str = "  ";

pub(super) fn wrapped(text: &str, indent: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .initial_indent(indent)
        .subsequent_indent(indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = printable(text);
    textwrap::wrap(&text, options)
        .into_iter()
        .filter(|line| !line.is_empty())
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
