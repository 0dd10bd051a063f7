//! Reads and writes TOML and JSON documents, with errors that name the place.

use serde::{Deserialize, Deserializer, Serialize, de, de::DeserializeOwned};

use crate::{Bytes, Error, limits};

/// The syntax of a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Toml,
    Json,
}

impl Format {
    /// The syntax of a document that starts with `head`. No TOML starts with a brace.
    pub fn of(head: &[u8]) -> Self {
        if head.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{') {
            Self::Json
        } else {
            Self::Toml
        }
    }

    /// The largest document that is read in this syntax.
    pub fn size_limit(self) -> Bytes {
        match self {
            Self::Toml => limits::TOML_SIZE,
            Self::Json => limits::JSON_SIZE,
        }
    }

    /// Reads a document.
    pub fn parse<T: DeserializeOwned>(self, text: &str) -> Result<T, Error> {
        self.check_size(text.len())?;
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
        self.check_size(text.len())?;
        Ok(text)
    }

    /// Where in `text` the fault that `error` reports lies, in bytes, if that can be told.
    pub fn locate(self, error: &Error, text: &str) -> Option<usize> {
        match self {
            Self::Toml => error.offset().or_else(|| locate_in_toml(error.path()?, text)),
            Self::Json => error.offset(),
        }
    }

    pub(crate) fn check_size(self, bytes: usize) -> Result<(), Error> {
        if bytes as u64 <= self.size_limit().get() {
            return Ok(());
        }
        let syntax = if self == Self::Toml { "TOML; use JSON" } else { "JSON" };
        Err(Error::new(format!(
            "the document is over the limit of {} for {syntax}",
            self.size_limit()
        )))
    }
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
        let place = format!(" at line {} column {}", error.line(), error.column());
        let message = message.trim_end_matches(&place);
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

/// A message of serde's, at its field if that is known.
pub(crate) fn described(message: &str, path: &serde_path_to_error::Path) -> Error {
    let error = Error::new(message);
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

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
