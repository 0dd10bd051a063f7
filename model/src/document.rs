//! Reads and writes TOML and JSON documents, with errors that name the place.

use serde::{Deserialize, Deserializer, Serialize, de, de::DeserializeOwned};

use crate::{Bytes, Error, error::nearest, limits};

/// A table takes a TOML parser as much memory as this many values.
const TABLE_PARTS: usize = 4;

/// The syntax of a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// TOML, for files that people write.
    Toml,
    /// JSON, for large files and those that programs write.
    Json,
}

impl Format {
    /// The largest document that is read in this syntax.
    pub fn size_limit(self) -> Bytes {
        match self {
            Self::Toml => limits::TOML_SIZE,
            Self::Json => limits::JSON_SIZE,
        }
    }

    /// Reads a document. An unknown field is answered with the nearest known one.
    pub fn parse<T: DeserializeOwned>(self, text: &str) -> Result<T, Error> {
        self.check_size(text)?;
        // Spaces of the same length keep the offsets of errors true.
        let unmarked = text.strip_prefix('\u{feff}').map(|rest| format!("   {rest}"));
        let text = unmarked.as_deref().unwrap_or(text);
        match self {
            Self::Toml => parse_toml(text),
            Self::Json => parse_json(text),
        }
    }

    /// Writes a document that [`Format::parse`] reads back.
    pub fn write<T: Serialize>(self, value: &T) -> Result<String, Error> {
        let text = match self {
            Self::Toml => toml::to_string(value).map_err(|error| Error::new(error.to_string()))?,
            Self::Json => {
                serde_json::to_string(value).map_err(|error| Error::new(error.to_string()))? + "\n"
            }
        };
        self.check_size(&text)?;
        Ok(text)
    }

    /// Where in `text` the fault that `error` reports lies, in bytes, if that can be told.
    pub fn locate(self, error: &Error, text: &str) -> Option<usize> {
        match self {
            Self::Toml => error.offset().or_else(|| locate_in_toml(error.path()?, text)),
            Self::Json => error.offset(),
        }
    }

    pub(crate) fn check_size(self, text: &str) -> Result<(), Error> {
        let limit = self.size_limit();
        let parts = |byte: u8| match byte {
            b'{' | b'[' | b'.' => TABLE_PARTS,
            b'=' | b',' => 1,
            _ => 0,
        };
        match self {
            Self::Json if text.len() as u64 > limit.get() => {
                Err(too_large(&format!("{limit} for JSON")))
            }
            Self::Toml if text.len() as u64 > limit.get() => {
                Err(too_large(&format!("{limit} for TOML; use JSON")))
            }
            Self::Toml => check_toml_parts(text.bytes().map(parts).sum()),
            Self::Json => Ok(()),
        }
    }

    /// Refuses more tables than a TOML document could hold, were each as small as an operation gets.
    pub(crate) fn check_toml_tables(tables: usize) -> Result<(), Error> {
        check_toml_parts(tables * (TABLE_PARTS + 2))
    }
}

fn check_toml_parts(parts: usize) -> Result<(), Error> {
    if parts > limits::TOML_PARTS {
        return Err(too_large("some 200,000 operations for TOML; use JSON"));
    }
    Ok(())
}

fn too_large(limit: &str) -> Error {
    Error::new(format!("the document is over the limit of {limit}"))
}

fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    let offset = |error: &toml::de::Error| error.span().map(|span| span.start);
    let document = toml::Deserializer::parse(text).map_err(|error| {
        Error::new(format!("not valid TOML: {}", error.message())).at_offset(offset(&error))
    })?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        described(error.inner().message(), error.path()).at_offset(offset(error.inner()))
    })
}

/// Follows a path such as `ops[2].bytes` as far as the document has it.
fn locate_in_toml(path: &str, text: &str) -> Option<usize> {
    let document = toml::de::DeValue::Table(toml::de::DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut offset) = (&document, None);
    for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let Some(inner) =
            step.parse::<usize>().map_or_else(|_| value.get(step), |index| value.get(index))
        else {
            break;
        };
        (value, offset) = (inner.get_ref(), Some(inner.span().start));
    }
    offset
}

fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    let placed = |error: &serde_json::Error, path: &serde_path_to_error::Path| {
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let prefix = if error.is_data() { "" } else { "not valid JSON: " };
        described(&format!("{prefix}{message}"), path).at_offset(Some(offset))
    };
    let mut document = serde_json::Deserializer::from_str(text);
    let mut track = serde_path_to_error::Track::new();
    T::deserialize(serde_path_to_error::Deserializer::new(&mut document, &mut track))
        .and_then(|value| document.end().map(|()| value))
        .map_err(|error| placed(&error, &track.path()))
}

/// Turns serde's message into ours: its list of expected names becomes the one that is near, if any is.
pub(crate) fn described(message: &str, path: &serde_path_to_error::Path) -> Error {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let error = match quoted.next() {
        Some(typed) if message.starts_with("unknown field") => match nearest(typed, quoted) {
            Some(near) => {
                Error::new(format!("unknown field `{typed}`; the nearest known field is `{near}`"))
            }
            None => Error::new(message),
        },
        _ => Error::new(message),
    };
    let is_known = |step: &serde_path_to_error::Segment| {
        !matches!(step, serde_path_to_error::Segment::Unknown)
    };
    if path.iter().next().is_some() && path.iter().all(is_known) {
        error.at(path.to_string())
    } else {
        error
    }
}

/// The `version` field of a document. Reading refuses any version that this release cannot open.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(into = "u32")]
pub struct Version;

const CURRENT_VERSION: u32 = 1;

impl From<Version> for u32 {
    fn from(_: Version) -> Self {
        CURRENT_VERSION
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match u32::deserialize(input)? {
            CURRENT_VERSION => Ok(Self),
            0 => Err(de::Error::custom("there is no version 0; versions start at 1")),
            later => Err(de::Error::custom(format!(
                "version {later} is newer than this release, which reads version \
                 {CURRENT_VERSION}; upgrade lanecast"
            ))),
        }
    }
}
