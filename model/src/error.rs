use std::fmt;

/// A mistake in a schedule, a profile or another document, with its place where that is known.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    message: String,
    path: Option<String>,
    offset: Option<usize>,
}

impl Error {
    /// An error with no place yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), path: None, offset: None }
    }

    /// Places the error at a field, such as `ops[2].bytes`.
    #[must_use]
    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// Places the error, with the place that it already has, inside the field `outer`.
    #[must_use]
    pub fn within(self, outer: &str) -> Self {
        let path = self.path.as_ref().map_or(outer.into(), |inner| format!("{outer}.{inner}"));
        self.at(path)
    }

    pub(crate) fn at_offset(mut self, offset: Option<usize>) -> Self {
        self.offset = offset;
        self
    }

    /// The field at fault.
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

/// The one of `known` that is spelled most like `typed`.
pub(crate) fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| {
        strsim::jaro_winkler(&typed, name) + strsim::normalized_damerau_levenshtein(&typed, name)
    };
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}
