//! A schedule can declare its buffers, and say which parts of them each operation touches.

use std::{fmt, ops::Range, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, Error, document::is_default};

crate::keywords! {
    /// Where a buffer lives.
    #[derive(Default)]
    pub enum Location as "location" {
        /// In a GPU's memory.
        #[default]
        Device,
        /// In page-locked host memory.
        Pinned,
        /// In ordinary host memory.
        Pageable,
    }
}

/// An allocation. Buffers give peak memory and reveal races. Only a call on one takes time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    /// The name by which operations refer to it.
    pub name: String,
    /// Its size.
    pub bytes: Bytes,
    /// Where it lives.
    #[serde(default, skip_serializing_if = "is_default")]
    pub location: Location,
}

impl Buffer {
    pub fn new(name: impl Into<String>, bytes: Bytes) -> Self {
        Self { name: name.into(), bytes, location: Location::Device }
    }

    pub fn located(self, location: Location) -> Self {
        Self { location, ..self }
    }
}

/// A buffer that an operation touches: `input` for all of it, `input[0..8 MiB]` for a part.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Access {
    /// The buffer's name.
    pub buffer: String,
    /// The part touched, if not the whole.
    pub range: Option<Range<Bytes>>,
}

impl Access {
    pub fn whole(buffer: impl Into<String>) -> Self {
        Self { buffer: buffer.into(), range: None }
    }
}

impl FromStr for Access {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let part = text.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let Some((buffer, (start, end))) =
            part.and_then(|(buffer, range)| Some((buffer, range.split_once("..")?)))
        else {
            return Ok(Self::whole(text));
        };
        let size = |text: &str| text.parse::<Bytes>().map_err(|why| Error::new(why.to_string()));
        Ok(Self { buffer: buffer.trim_end().into(), range: Some(size(start)?..size(end)?) })
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.range {
            Some(range) => write!(f, "{}[{}..{}]", self.buffer, range.start.get(), range.end.get()),
            None => f.write_str(&self.buffer),
        }
    }
}

impl TryFrom<String> for Access {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Access> for String {
    fn from(access: Access) -> Self {
        access.to_string()
    }
}
