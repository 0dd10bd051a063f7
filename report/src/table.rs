//! Holds tables as plain data. A cell keeps its value beside its text, so that a page can sort by it.

use lanecast_model::{Bytes, Interval, Time};

use crate::text::{percent, range};

/// A row of whatever can be a [`Cell`].
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($crate::table::Cell::from($cell)),*] };
}
pub(crate) use cells;

pub(crate) struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Row>,
    /// A brief answer shows this many rows.
    pub(crate) brief: usize,
    pub(crate) link: RowLink,
}

pub(crate) struct Column {
    pub(crate) title: String,
    pub(crate) is_number: bool,
}

pub(crate) struct Row {
    pub(crate) cells: Vec<Cell>,
    /// However the table is sorted.
    pub(crate) stays_last: bool,
}

pub(crate) struct Cell {
    pub(crate) text: String,
    /// In one unit for its whole column.
    pub(crate) value: Option<f64>,
}

/// What the rows of a table lead to, on a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowLink {
    Nothing,
    /// Those of its name, in the timeline.
    Operations,
    /// Its point in the scatter, and its timeline.
    Case,
}

impl Table {
    pub(crate) fn new(
        titles: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = impl Into<Row>>,
    ) -> Self {
        let mut rows: Vec<Row> = rows.into_iter().map(Into::into).collect();
        rows.sort_by_key(|row| row.stays_last);
        let column = |(index, title): (usize, String)| Column {
            title,
            is_number: rows.iter().any(|row| row.cells[index].value.is_some()),
        };
        let columns = titles.into_iter().map(Into::into).enumerate().map(column).collect();
        Self { columns, rows, brief: usize::MAX, link: RowLink::Nothing }
    }

    pub(crate) fn brief(self, brief: usize) -> Self {
        Self { brief, ..self }
    }

    pub(crate) fn with_rows(self, link: RowLink) -> Self {
        Self { link, ..self }
    }
}

impl From<Vec<Cell>> for Row {
    fn from(cells: Vec<Cell>) -> Self {
        Self { cells, stays_last: false }
    }
}

impl Cell {
    pub(crate) fn number(text: String, value: f64) -> Self {
        Self { text, value: Some(value) }
    }

    /// Where there is no figure.
    pub(crate) fn missing() -> Self {
        "-".into()
    }

    pub(crate) fn count(count: impl TryInto<u64>) -> Self {
        let count = count.try_into().unwrap_or(u64::MAX);
        Self::number(count.to_string(), count as f64)
    }

    pub(crate) fn share(part: Time, whole: Time) -> Self {
        Self::number(percent(part, whole), part.ratio(whole))
    }

    /// It sorts by its size, whatever its sign.
    pub(crate) fn error(percent: f64) -> Self {
        Self::number(format!("{percent:+.1}%"), percent.abs())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, value: None }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Time> for Cell {
    fn from(time: Time) -> Self {
        Self::number(time.to_string(), time.micros())
    }
}

impl From<Bytes> for Cell {
    fn from(bytes: Bytes) -> Self {
        Self::number(bytes.to_string(), bytes.get() as f64)
    }
}

/// It sorts by its lower end.
impl From<Interval> for Cell {
    fn from(interval: Interval) -> Self {
        Self::number(range(interval), interval.low.micros())
    }
}
