//! Quotes the line of a file that is at fault.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use lanecast_library::{Excerpt, report::printable};

/// A longer line, as in JSON that a program wrote, is not worth quoting.
const LONGEST_LINE: usize = 240;

pub fn render(excerpt: &Excerpt) -> Option<String> {
    if excerpt.before.len() + excerpt.rest.len() > LONGEST_LINE {
        return None;
    }
    let before = printable(&excerpt.before);
    let fault = before.len()..before.len();
    let snippet = Snippet::source(before + &printable(&excerpt.rest))
        .line_start(excerpt.line)
        .annotation(AnnotationKind::Primary.span(fault));
    let renderer = Renderer::styled().term_width(usize::from(u16::MAX));
    Some(renderer.render(&[Group::with_level(Level::ERROR).element(snippet)]))
}
