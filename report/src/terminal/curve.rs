//! Draws a curve as one bar for each point.

use anstyle::Style;

use super::layout::{BOLD, INDENT, fitted};
use crate::{
    chart::{BarPoint, Bars},
    text::micros,
};

const LONGEST_BAR: usize = 50;
/// A brief answer shows about so many, evenly spaced, and those that are marked.
const BARS_IN_BRIEF: usize = 6;
const MARK: &str = " ◀ ";
const LONGEST_MARK: usize = 7;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub(super) fn lines(bars: &Bars, is_brief: bool, width: usize) -> Vec<String> {
    let all = Vec::from_iter(bars.points().filter_map(|point| Some((point, point.time.ok()?.0))));
    let stride = if is_brief { all.len().div_ceil(BARS_IN_BRIEF) } else { 1 };
    let is_shown = |index: usize| index.is_multiple_of(stride) || all[index].0.mark.is_some();
    let timed = || (0..all.len()).filter(|&index| is_shown(index)).map(|index| all[index]);
    let label_width =
        timed().map(|(point, _)| point.name.chars().count()).max().unwrap_or(0).min(width / 2);
    let room =
        width.saturating_sub(INDENT.len() + label_width + 10 + LONGEST_MARK).min(LONGEST_BAR);
    let longest = timed().map(|(_, time)| time).fold(f64::MIN_POSITIVE, f64::max);
    let line = |(BarPoint { name, mark, .. }, time): (&BarPoint, f64)| {
        let eighths = (time / longest * room as f64 * 8.0).round() as usize;
        let bar = "█".repeat(eighths / 8) + EIGHTHS[eighths % 8];
        let (style, mark) = match mark {
            Some(word) => (BOLD, format!("{MARK}{word}")),
            None => (Style::new(), String::new()),
        };
        format!(
            "{INDENT}{} {:>8} {style}{bar}{mark}{style:#}",
            fitted(&format!("{name:>label_width$}"), label_width),
            micros(time)
        )
    };
    timed().map(line).collect()
}
