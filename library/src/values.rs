//! Requests hold these values. Each is read from a word of the command line, or from the JSON that
//! Python sends.

use std::{
    ffi::{OsStr, OsString},
    fmt::Display,
    marker::PhantomData,
    ops::Range,
    path::PathBuf,
    str::FromStr,
};

use clap::builder::{PossibleValue, TypedValueParser};
use lanecast_model::{Time, UnitError, choose};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error as _},
};
use serde_json::Value;
use strum::VariantArray;

/// A file to read, or what it would hold. The path `-` is standard input.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
pub enum Input {
    Path(PathBuf),
    Value(Value),
}

/// A file to write. The path `-` is standard output.
#[derive(Debug, Clone, Default, PartialEq, JsonSchema)]
pub struct Destination(pub PathBuf);

impl Input {
    /// What messages call it, if the request calls it `option`.
    pub(crate) fn called(&self, option: &str) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Value(_) => option.into(),
        }
    }

    /// A pipe cannot.
    pub(crate) fn can_be_read_again(&self) -> bool {
        match self {
            Self::Path(path) => path != "-" && path.is_file(),
            Self::Value(_) => true,
        }
    }

    /// What a page calls it. That names no folder outside the current one.
    pub(crate) fn shown(&self, option: &str) -> String {
        match self {
            Self::Path(path) if path.has_root() || path.starts_with("..") => {
                path.file_name().unwrap_or_default().display().to_string()
            }
            Self::Path(_) | Self::Value(_) => self.called(option),
        }
    }
}

impl Default for Input {
    fn default() -> Self {
        "".into()
    }
}

impl<Path: Into<PathBuf>> From<Path> for Input {
    fn from(path: Path) -> Self {
        Self::Path(path.into())
    }
}

impl<Path: Into<PathBuf>> From<Path> for Destination {
    fn from(path: Path) -> Self {
        Self(path.into())
    }
}

/// A path that is not Unicode comes in serde's form for the system's own strings.
fn path_in(value: &Value) -> Option<PathBuf> {
    value.as_str().map(PathBuf::from).or_else(|| Some(OsString::deserialize(value).ok()?.into()))
}

impl<'de> Deserialize<'de> for Input {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        Ok(path_in(&value).map_or(Self::Value(value), Self::Path))
    }
}

impl<'de> Deserialize<'de> for Destination {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        path_in(&Value::deserialize(input)?)
            .map(Self)
            .ok_or_else(|| D::Error::custom("give a path"))
    }
}

// A request is serialised only for the list of options on its page.
impl Serialize for Input {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.shown("(a value)").serialize(out)
    }
}

impl Serialize for Destination {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_none()
    }
}

/// One parameter of a profile, written `KEY=VALUE`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Assignment {
    pub key: String,
    pub value: String,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or("write it like `link.lanes=8`")?;
        Ok(Self { key: key.into(), value: value.into() })
    }
}

/// A part of a trace's time, written `FROM..TO`. Either end may be left open.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
pub struct TimeRange(pub Range<Time>);

impl FromStr for TimeRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (from, to) = text.split_once("..").ok_or("write it like `10ms..25ms`")?;
        let time = |text: &str, open: Time| match text.trim() {
            "" => Ok(open),
            "0" => Ok(Time::ZERO),
            text => text.parse().map_err(|error: UnitError| error.to_string()),
        };
        Ok(Self(time(from, Time::ZERO)?..time(to, Time::MAX)?))
    }
}

impl<'de> Deserialize<'de> for TimeRange {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        word(&Value::deserialize(input)?, "..").parse().map_err(D::Error::custom)
    }
}

impl Serialize for TimeRange {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Range { start, end } = self.0;
        let end = if end == Time::MAX { String::new() } else { end.to_string() };
        format!("{start}..{end}").replace(' ', "").serialize(out)
    }
}

/// A percentage that is not negative, with or without its sign.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Percent(pub f64);

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().trim_end_matches('%').trim().parse() {
            Ok(number @ 0.0..f64::INFINITY) => Ok(Self(number)),
            Ok(_) | Err(_) => Err("write a percentage that is not negative, such as 5"),
        }
    }
}

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        word(&Value::deserialize(input)?, ",").parse().map_err(D::Error::custom)
    }
}

/// A value as the command line writes it, with the items of a list joined by `between`.
pub(crate) fn word(value: &Value, between: &str) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            Vec::from_iter(items.iter().map(|item| word(item, between))).join(between)
        }
        Value::Object(parts) => {
            Vec::from_iter(parts.values().map(|part| word(part, between))).join("=")
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// Reads a value as the command line does, such as a whole number that may come as text.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    word(&Value::deserialize(input)?, ",").parse().map(Some).map_err(D::Error::custom)
}

/// Reads one value or a list of them.
pub(crate) fn listed<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    let value = Value::deserialize(input)?;
    let list = if value.is_array() { value } else { Value::Array(vec![value]) };
    serde_json::from_value(list).map_err(D::Error::custom)
}

/// The same for values that are written `KEY=VALUE`, which may also come as one table.
pub(crate) fn assignments<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    let texts = |item: &Value| match item.as_object() {
        Some(table) => {
            table.iter().map(|(key, value)| format!("{key}={}", word(value, ","))).collect()
        }
        None => vec![word(item, ",")],
    };
    listed(input)?
        .iter()
        .flat_map(texts)
        .map(|text| text.parse().map_err(D::Error::custom))
        .collect()
}

/// The same for values that hold no comma, so that one text may list several.
pub(crate) fn words<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    let texts: Vec<String> = assignments(input)?;
    texts
        .iter()
        .flat_map(|text| text.split(','))
        .map(|word| word.parse().map_err(D::Error::custom))
        .collect()
}

/// The same for answers, which may be `yes` and `no`.
pub(crate) fn answers<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<bool>, D::Error> {
    let known = [("yes", true), ("no", false), ("true", true), ("false", false)];
    let answer =
        |typed: &String| choose(typed, "answer", known.into_iter()).map_err(D::Error::custom);
    words(input)?.iter().map(answer).collect()
}

/// Reads an option's word as files do, and lists the words for help and completions.
#[derive(Clone)]
pub(crate) struct Keyword<T>(PhantomData<T>);

pub(crate) fn keyword<T>() -> Keyword<T> {
    Keyword(PhantomData)
}

impl<T> TypedValueParser for Keyword<T>
where
    T: FromStr<Err = lanecast_model::Error>
        + VariantArray
        + Into<&'static str>
        + Copy
        + Send
        + Sync,
{
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        option: Option<&clap::Arg>,
        typed: &OsStr,
    ) -> Result<T, clap::Error> {
        T::from_str.parse_ref(command, option, typed)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(T::VARIANTS.iter().map(|&value| PossibleValue::new(value.into()))))
    }
}
