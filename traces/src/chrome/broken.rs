//! Reads what it can of an event that is not valid JSON.
//!
//! PyTorch's profiler pastes names and numbers into its text as they are. So a Windows path, a quote,
//! a rate of `inf` or an empty value breaks one event, and leaves the others whole.

use super::event::Event;

/// The keys with which profilers and tools begin an event.
const FIRST_KEYS: [&str; 6] = ["\"ph\"", "\"name\"", "\"cat\"", "\"args\"", "\"pid\"", "\"ts\""];
/// The categories of work on a GPU, now and before PyTorch 1.13.
const ON_A_GPU: [&str; 6] = ["kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset"];
/// A fault lies within the last few fields of an event, if the fields before it are of any use.
const MOST_CUTS: usize = 64;

/// The length of the broken event that `text` begins with, if it holds the end of that. It `is_whole` if it
/// is all the rest of the file.
pub(super) fn length(text: &[u8], is_whole: bool) -> Option<usize> {
    let mut ends = memchr::memchr_iter(b'}', text).map(|brace| brace + 1);
    ends.find(|&end| begins_another(&text[end..], is_whole))
}

/// Whether the next event follows, or the end of the list.
fn begins_another(after: &[u8], is_whole: bool) -> bool {
    fn past<'t>(text: &'t [u8], mark: &str) -> Option<&'t [u8]> {
        text.trim_ascii_start().strip_prefix(mark.as_bytes())
    }
    let next_event = past(after, ",").and_then(|rest| past(rest, "{"));
    next_event.is_some_and(|event| FIRST_KEYS.iter().any(|key| past(event, key).is_some()))
        || past(after, "]").is_some_and(|rest| {
            (is_whole && matches!(rest.trim_ascii(), b"" | b"}"))
                || past(rest, ",").and_then(|rest| past(rest, "\"")).is_some()
        })
}

/// The event up to its first broken field, if that much holds its time and what it did.
pub(super) fn salvage(broken: &str) -> Option<String> {
    let text = without_backslashes(broken);
    let cuts = text.rmatch_indices(',').take(MOST_CUTS).map(|(comma, _)| &text[..comma]);
    let closed = cuts.flat_map(|start| [format!("{start}}}"), format!("{start}}}}}")]);
    let mut mended = [text.clone()].into_iter().chain(closed);
    let mended = mended.find(|text| serde_json::from_str::<Event>(text).is_ok())?;
    let event: Event = serde_json::from_str(&mended).ok()?;
    let arguments = event.arguments();
    let is_placed = arguments.correlation.is_given() && arguments.stream.is_given();
    let has_size = event.cat.eq_ignore_ascii_case("kernel") || arguments.bytes.is_given();
    (event.is_timed() && (!is_on_a_gpu(broken) || (is_placed && has_size))).then_some(mended)
}

pub(super) fn is_on_a_gpu(event: &str) -> bool {
    let category = event.split_once("\"cat\"").and_then(|(_, rest)| rest.split('"').nth(1));
    category.is_some_and(|category| ON_A_GPU.contains(&category))
}

/// A path reads as well with slashes.
fn without_backslashes(text: &str) -> String {
    text.replace("\\\\", "/").replace("\\\"", "'").replace('\\', "/")
}
