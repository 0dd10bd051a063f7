//! An error names a mistake and its place.

use std::fmt;

/// A mistake in a schedule, a profile or another document, with its place where that is known.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    message: String,
    path: Option<String>,
    offset: Option<usize>,
    is_of_machine: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), path: None, offset: None, is_of_machine: false }
    }

    /// Places the error at a field, such as `ops[2].bytes`.
    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// Places the error, with the place that it already has, inside the field `outer`.
    pub fn within(self, outer: &str) -> Self {
        let path = self.path.as_ref().map_or(outer.into(), |inner| format!("{outer}.{inner}"));
        self.at(path)
    }

    pub(crate) fn at_offset(mut self, offset: Option<usize>) -> Self {
        self.offset = offset;
        self
    }

    /// Marks it as a lack of the machine's, which another machine may not have.
    pub fn of_machine(self) -> Self {
        Self { is_of_machine: true, ..self }
    }

    pub fn is_of_machine(&self) -> bool {
        self.is_of_machine
    }

    pub fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    pub(crate) fn offset(&self) -> Option<usize> {
        self.offset
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{path}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// At most a quarter of a near name is spelled differently.
const LEAST_LIKENESS: f64 = 0.75;
/// A shorter name is a part of too many others.
const SHORTEST_PART: usize = 4;

/// The one of `known` that is spelled most like `typed`, if it is near or one holds the other.
pub(crate) fn nearest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    let spelling = |name: &str| strsim::normalized_damerau_levenshtein(&typed, name);
    let holds = |whole: &str, part: &str| part.len() >= SHORTEST_PART && whole.contains(part);
    let is_near = |name: &&str| {
        let name = name.to_lowercase();
        spelling(&name) >= LEAST_LIKENESS || holds(&name, &typed) || holds(&typed, &name)
    };
    let likeness = |name: &str| strsim::jaro_winkler(&typed, name) + spelling(name);
    known.into_iter().filter(is_near).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
