//! Reads a field of an event only when it is asked for. Its type differs between profilers and their versions.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

/// A value as the file spells it.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Field<'t>(#[serde(borrow)] Option<&'t RawValue>);

/// Text that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'t>(#[serde(borrow)] Cow<'t, str>);

impl<'t> Field<'t> {
    pub(super) fn is_given(self) -> bool {
        self.0.is_some()
    }

    pub(super) fn spelling(self) -> &'t str {
        self.0.map_or("", RawValue::get)
    }

    pub(super) fn text(self) -> Option<Cow<'t, str>> {
        let quoted = Some(self.spelling()).filter(|spelling| spelling.starts_with('"'))?;
        serde_json::from_str(quoted).ok().map(|Text(text)| text)
    }

    /// Empty if it is no list.
    pub(super) fn items(self) -> Vec<Self> {
        self.list().unwrap_or_default()
    }

    pub(super) fn list(self) -> Option<Vec<Self>> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// A number, in quotes or not.
    pub(super) fn real(self) -> Option<f64> {
        self.0?.get().trim_matches('"').parse().ok()
    }

    /// A count, however a tool that rewrote the trace has spelled it.
    pub(super) fn number(self) -> Option<u64> {
        let rounded = || self.real().filter(|&real| real >= 0.0).map(|real| real as u64);
        self.0?.get().parse().ok().or_else(rounded)
    }

    pub(super) fn count(self) -> u64 {
        self.number().unwrap_or(0)
    }

    pub(super) fn small(self) -> Option<u32> {
        self.number()?.try_into().ok()
    }
}
