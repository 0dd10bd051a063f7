//! Draws a curve as one bar for each point.

use anstyle::AnsiColor;

use super::layout::{INDENT, fitted};
use crate::{
    chart::{BarPoint, Bars},
    text::micros,
};

const LONGEST_BAR: usize = 50;
const MARK: &str = " ◀ ";
const LONGEST_MARK: usize = 7;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub(super) fn lines(bars: &Bars, width: usize) -> Vec<String> {
    let timed = || bars.points().filter_map(|point| Some((point, point.time?.0)));
    let label_width =
        timed().map(|(point, _)| point.name.chars().count()).max().unwrap_or(0).min(width / 3);
    let room =
        width.saturating_sub(INDENT.len() + label_width + 10 + LONGEST_MARK).min(LONGEST_BAR);
    let longest = timed().map(|(_, time)| time).fold(f64::MIN_POSITIVE, f64::max);
    let line = |(BarPoint { name, mark, .. }, time): (&BarPoint, f64)| {
        let eighths = (time / longest * room as f64 * 8.0).round() as usize;
        let bar = "█".repeat(eighths / 8) + EIGHTHS[eighths % 8];
        let (style, mark) = match mark {
            Some(word) => (AnsiColor::Green.on_default(), format!("{MARK}{word}")),
            None => (AnsiColor::Blue.on_default(), String::new()),
        };
        format!(
            "{INDENT}{} {:>8} {style}{bar}{mark}{style:#}",
            fitted(&format!("{name:>label_width$}"), label_width),
            micros(time)
        )
    };
    timed().map(line).collect()
}
