//! Draws a timeline with one character for each slice of time.

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};

use super::layout::{INDENT, fitted, wrapped};
use crate::{
    lanes::{Kind, Lanes, Row},
    text::micros,
};

const MOST_ROWS: usize = 28;
const ROWS_IN_BRIEF: usize = 12;
const LOAD: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// A slice that is busy for less than this share shows a dot.
const SPARSE: f64 = 0.3;
const LEGEND: &str = "> copy in, █ kernel, < copy out, = device copy, # call, + host work";
/// These are explained only where they occur.
const RARER: [(Kind, &str); 5] = [
    (Kind::Collective, ", x collective, w its wait for peers"),
    (Kind::Allocation, ", m allocation"),
    (Kind::Callback, ", f callback"),
    (Kind::Unexplained, ", ? unexplained"),
    (Kind::Steady, ", ~ stands for skipped turns"),
];

/// The `runs` share one axis of time.
pub(super) fn lines(runs: &[Lanes], is_brief: bool, width: usize) -> Vec<String> {
    let most = if is_brief { ROWS_IN_BRIEF } else { MOST_ROWS };
    let shown =
        || runs.iter().flat_map(|run| run.rows.iter().take(most).map(move |row| (run, row)));
    let label_width =
        shown().map(|(_, row)| row.name.chars().count()).max().unwrap_or(0).min(width / 3);
    let columns = width - INDENT.len() - label_width - 3;
    let total = runs.iter().map(|run| run.total).fold(0.0, f64::max);

    let mut lines = Vec::new();
    for run in runs {
        lines.extend(
            [&run.caption, &run.title].into_iter().flat_map(|text| wrapped(text, INDENT, width)),
        );
        lines.extend(run.rows.iter().take(most).map(|row| {
            format!(
                "{INDENT}{} │{}│",
                fitted(&row.name, label_width),
                cells(run, row, total, columns)
            )
        }));
        if let left_out @ 1.. = run.rows.len().saturating_sub(most) {
            lines.extend(wrapped(&format!("and {left_out} more rows, in --html"), INDENT, width));
        }
    }
    lines.push(format!(
        "{INDENT}{:label_width$} 0{:>rest$}",
        "",
        micros(total),
        rest = columns + 1
    ));
    let occurs =
        |kind: Kind| shown().flat_map(|(run, row)| run.bars_of(row)).any(|bar| bar.kind == kind);
    let rarer: String =
        RARER.iter().filter(|(kind, _)| occurs(*kind)).map(|(_, text)| *text).collect();
    lines.extend(wrapped(&format!("{LEGEND}{rarer}, · under a third busy"), INDENT, width));
    lines
}

/// Each slice shows what took most of it.
fn cells(lanes: &Lanes, row: &Row, total: f64, columns: usize) -> String {
    let mut slices = vec![BTreeMap::<Kind, f64>::new(); columns];
    let stretches = lanes.bars_of(row).flat_map(|bar| bar.stretches().map(move |time| (bar, time)));
    for (bar, (kind, time)) in stretches {
        let [start, end] = time.map(|time| time / total.max(f64::MIN_POSITIVE) * columns as f64);
        for (column, slice) in
            slices.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize)
        {
            *slice.entry(kind).or_default() +=
                (end.min(column as f64 + 1.0) - start.max(column as f64)) * bar.height;
        }
    }
    let cells: Vec<(char, Style)> = slices.iter().map(cell).collect();
    let run = |alike: &[(char, Style)]| {
        let (text, style): (String, _) =
            (alike.iter().map(|(glyph, _)| glyph).collect(), alike[0].1);
        format!("{style}{text}{style:#}")
    };
    cells.chunk_by(|a, b| a.1 == b.1).map(run).collect()
}

fn cell(slice: &BTreeMap<Kind, f64>) -> (char, Style) {
    let Some((kind, _)) = slice.iter().max_by(|a, b| a.1.total_cmp(b.1)) else {
        return (' ', Style::new());
    };
    let busy: f64 = slice.values().sum();
    let (glyph, style) = match kind {
        Kind::Input => ('>', AnsiColor::Blue.on_default()),
        Kind::Kernel => ('█', AnsiColor::Green.on_default()),
        Kind::Output => ('<', AnsiColor::Yellow.on_default()),
        Kind::Device => ('=', AnsiColor::Magenta.on_default()),
        Kind::Collective => ('x', AnsiColor::BrightMagenta.on_default()),
        Kind::Waiting => ('w', Style::new()),
        Kind::Call => ('#', Style::new()),
        Kind::Work => ('+', Style::new()),
        Kind::Allocation => ('m', AnsiColor::Red.on_default()),
        Kind::Callback => ('f', AnsiColor::BrightRed.on_default()),
        Kind::Unexplained => ('?', Style::new()),
        Kind::Steady => return ('~', Style::new()),
        Kind::Load => return (LOAD[((busy * 8.0) as usize).min(7)], AnsiColor::Cyan.on_default()),
    };
    (if busy < SPARSE { '·' } else { glyph }, style)
}
