//! A curve as one bar for each point.

use anstyle::AnsiColor;

use super::{INDENT, fitted};
use crate::{
    chart::{Chart, XAxis},
    text::micros,
};

const LONGEST_BAR: usize = 50;
const MARK: &str = " ◀ best";
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// Only a chart with a best point is drawn. The others have tables that say as much.
pub(super) fn lines(chart: &Chart, width: usize) -> Vec<String> {
    let (XAxis::Labels(labels), Some(series), Some((best, _))) =
        (&chart.x, chart.series.first(), chart.best)
    else {
        return Vec::new();
    };
    let label_width =
        labels.iter().map(|label| label.chars().count()).max().unwrap_or(0).min(width / 3);
    let room = width
        .saturating_sub(INDENT.len() + label_width + 10 + MARK.chars().count())
        .min(LONGEST_BAR);
    let longest = series.points.iter().map(|&(_, time)| time).fold(f64::MIN_POSITIVE, f64::max);
    let line = |(label, &(x, time)): (&String, &(f64, f64))| {
        let eighths = (time / longest * room as f64 * 8.0).round() as usize;
        let bar = "█".repeat(eighths / 8) + EIGHTHS[eighths % 8];
        let (style, mark) = if x == best {
            (AnsiColor::Green.on_default(), MARK)
        } else {
            (AnsiColor::Blue.on_default(), "")
        };
        format!(
            "{INDENT}{} {:>8} {style}{bar}{mark}{style:#}",
            fitted(&format!("{label:>label_width$}"), label_width),
            micros(time)
        )
    };
    labels.iter().zip(&series.points).map(line).collect()
}
