//! Sets a table in columns.

use comfy_table::{CellAlignment, ContentArrangement, presets};

use super::layout::INDENT;
use crate::{printable, table::Table};

pub(super) fn lines(table: &Table, is_brief: bool, width: usize) -> Vec<String> {
    let most = if is_brief { table.brief } else { usize::MAX };
    let (shown, left_out) = table.rows.split_at(most.min(table.rows.len()));
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    grid.set_width(width.try_into().unwrap_or(u16::MAX));
    grid.set_header(table.columns.iter().map(|column| printable(&column.title)));
    grid.add_rows(shown.iter().map(|row| row.cells.iter().map(|cell| printable(&cell.text))));
    for (drawn, column) in grid.column_iter_mut().zip(&table.columns) {
        drawn.set_padding((2, 0));
        drawn.set_cell_alignment(if column.is_number {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    let more = (!left_out.is_empty()).then(|| format!("{INDENT}and {} more", left_out.len()));
    grid.lines().chain(more).collect()
}
