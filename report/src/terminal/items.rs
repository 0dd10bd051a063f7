//! Lists findings, each with what to change.

use super::layout::{INDENT, bold, wrapped};
use crate::{Item, printable};

const UNDER_HEADLINE: &str = "     ";

/// Those after the first `told` have only their headlines.
pub(super) fn lines(items: &[Item], told: usize, is_brief: bool, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for (item, number) in items.iter().zip(1..) {
        lines.extend(bold(wrapped(&format!("{number}. {}", item.headline), INDENT, width)));
        if number > told {
            continue;
        }
        let background =
            if is_brief { vec![&item.summary] } else { vec![&item.cause, &item.place] };
        let paragraphs = background.into_iter().chain(&item.advice);
        lines.extend(paragraphs.flat_map(|paragraph| wrapped(paragraph, UNDER_HEADLINE, width)));
        // Neither indented nor wrapped, so that it runs when it is pasted.
        if let Some(code) = &item.code {
            lines.extend([""].into_iter().chain(code.lines()).chain([""]).map(printable));
        }
    }
    lines
}
