//! Tells what a file's name says about it.

use std::path::Path;

use lanecast_model::Format;

/// The syntax that a file's ending stands for.
pub(crate) fn format_of(path: &Path) -> Option<Format> {
    match &*path.extension()?.to_string_lossy().to_lowercase() {
        "json" => Some(Format::Json),
        "toml" => Some(Format::Toml),
        _ => None,
    }
}

/// Whether its ending is that of a compressed file.
pub(super) fn is_packed(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ["gz", "tgz", "zip", "zst", "xz", "bz2"]
        .iter()
        .any(|packed| ending.eq_ignore_ascii_case(packed))
}
