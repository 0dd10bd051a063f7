//! Every view uses these small pieces of wording.

use lanecast_model::{ErrorSource, Interval, Profile, SourceKind, Time};

/// `text` with control characters escaped, so that a name from a file cannot command a terminal.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || reorders(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

pub(crate) fn micros(micros: f64) -> String {
    Time::from_micros(micros).to_string()
}

pub(crate) fn percent(part: Time, whole: Time) -> String {
    format!("{:.0}%", part.ratio(whole) * 100.0)
}

pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Which profile a prediction rests on, and whether it was measured.
pub(crate) fn provenance(profile: &Profile) -> String {
    let source = match profile.source.kind {
        SourceKind::Measured => "measured",
        SourceKind::Published => "not measured, but fitted to published figures",
        SourceKind::Modified => "not measured, but changed from another",
        SourceKind::Estimated => "not measured, but estimated",
    };
    format!("Profile {}: {source}.", profile.name)
}

pub(crate) fn guesses(profile: &Profile) -> Option<String> {
    let keys = &profile.source.guessed;
    (!keys.is_empty())
        .then(|| format!("Profile {} only guesses {}.", profile.name, keys.join(", ")))
}

pub(crate) fn range(interval: Interval) -> String {
    format!("{} to {}", interval.low, interval.high)
}

pub(crate) fn least_certain(interval: Interval) -> Option<String> {
    interval.least_certain.map(|source| format!("Least certain: {}.", in_words(source)))
}

fn in_words(source: ErrorSource) -> &'static str {
    match source {
        ErrorSource::Host => "the cost of calls",
        ErrorSource::Latency => "latencies",
        ErrorSource::Link => "the link's rate",
        ErrorSource::Duplex => "copies both ways at once",
        ErrorSource::Staging => "staging",
        ErrorSource::System => "allocating, pinning and callbacks",
        ErrorSource::Crowding | ErrorSource::Contention => "kernels side by side",
        ErrorSource::Residual => "the machine as a whole",
        ErrorSource::HostWork => "the host's own work",
        ErrorSource::Kernels => "the kernels' times",
        ErrorSource::Collectives => "the time of collectives",
        ErrorSource::Total => "the program as a whole",
    }
}
