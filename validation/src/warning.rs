//! What a reader should know before trusting an answer.

use std::fmt;

use serde::Serialize;

/// A reason to doubt an answer. In JSON it is one string.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub struct Warning {
    /// What was seen.
    pub seen: String,
    /// The likely cause. It is empty where `seen` says all.
    pub cause: String,
    /// What to try. It is empty where `seen` says all.
    pub remedy: String,
}

impl Warning {
    pub(crate) fn new(seen: String, cause: impl Into<String>, remedy: &str) -> Self {
        Self { seen, cause: cause.into(), remedy: remedy.into() }
    }
}

impl From<String> for Warning {
    fn from(seen: String) -> Self {
        Self::new(seen, "", "")
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.seen)?;
        for part in [&self.cause, &self.remedy] {
            if !part.is_empty() {
                write!(f, " {part}")?;
            }
        }
        Ok(())
    }
}

impl From<Warning> for String {
    fn from(warning: Warning) -> Self {
        warning.to_string()
    }
}
