//! Reads the tables of an export. Those without rows are left out, and columns come and go between
//! versions.

use std::{collections::HashMap, ops::Range, path::Path};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::{
    Error,
    recording::{Activity, Correlation, TracedStream, What, interval, thread_of},
};

pub(super) struct Export {
    database: Connection,
    strings: HashMap<i64, String>,
}

impl Export {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        if !database.table_exists(None, "StringIds")? {
            return Err(if database.table_exists(None, "StringTable")? {
                Error::OtherKind("nvprof's output, which is not read; record with Nsight Systems")
            } else {
                Error::Foreign("the database has no table `StringIds`".into())
            });
        }
        let (export, mut strings) = (Self { database, strings: HashMap::new() }, HashMap::new());
        export.each("StringIds", |row| {
            drop(strings.insert(row.int("id"), row.text("value").into()))
        })?;
        Ok(Self { strings, ..export })
    }

    /// Visits each row of `table`, if it exists.
    pub(super) fn each(
        &self,
        table: &'static str,
        mut visit: impl FnMut(&Row),
    ) -> Result<(), Error> {
        if !self.database.table_exists(None, table)? {
            return Ok(());
        }
        let mut query = self.database.prepare(&format!("SELECT * FROM {table}"))?;
        let columns = query.column_names().map(String::from).zip(0..).collect();
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            visit(&Row { row, columns: &columns });
        }
        Ok(())
    }

    /// The text whose number is in `column`.
    pub(super) fn string(&self, row: &Row, column: &str) -> Option<&str> {
        self.strings.get(&row.optional(column)?).map(String::as_str)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt) => Self::CutShort,
            _ => Self::Foreign(error.to_string()),
        }
    }
}

/// A row whose missing and null columns read as nothing.
pub(super) struct Row<'r> {
    row: &'r rusqlite::Row<'r>,
    columns: &'r HashMap<String, usize>,
}

impl Row<'_> {
    pub(super) fn optional(&self, column: &str) -> Option<i64> {
        self.row.get(*self.columns.get(column)?).ok()
    }

    pub(super) fn int(&self, column: &str) -> i64 {
        self.optional(column).unwrap_or(0)
    }

    pub(super) fn count(&self, column: &str) -> u64 {
        self.int(column).max(0) as u64
    }

    pub(super) fn text(&self, column: &str) -> &str {
        self.columns
            .get(column)
            .and_then(|&index| self.row.get_ref(index).ok()?.as_str().ok())
            .unwrap_or_default()
    }

    pub(super) fn time(&self) -> Range<i64> {
        interval(self.int("start"), self.int("end").saturating_sub(self.int("start")))
    }

    /// A global identifier holds the process in bits 24 to 47, above the thread.
    pub(super) fn process(&self) -> u32 {
        (self.optional("globalPid").unwrap_or_else(|| self.int("globalTid")) >> 24) as u32
            & 0xff_ffff
    }

    pub(super) fn thread(&self) -> u64 {
        thread_of(self.process(), self.count("globalTid") as u32 & 0xff_ffff)
    }

    pub(super) fn correlation(&self) -> Correlation {
        (self.process(), self.count("correlationId"))
    }

    pub(super) fn stream(&self) -> TracedStream {
        TracedStream {
            process: self.process(),
            device: self.int("deviceId") as u32,
            id: self.int("streamId") as u32,
        }
    }

    pub(super) fn activity(&self, what: What) -> Activity {
        Activity {
            time: self.time(),
            stream: self.stream(),
            correlation: self.count("correlationId"),
            what,
        }
    }
}
