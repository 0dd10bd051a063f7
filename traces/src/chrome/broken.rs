//! Reads what it can of a trace that is not valid JSON.
//!
//! PyTorch's profiler pastes names and numbers into its text as they are. So a Windows path, a quote,
//! a rate of `inf` or an empty value breaks one event, and leaves the others whole.

use super::event::Event;
use crate::Error;

/// The keys with which profilers and tools begin an event.
const FIRST_KEYS: [&str; 6] = ["\"ph\"", "\"name\"", "\"cat\"", "\"args\"", "\"pid\"", "\"ts\""];
/// The categories of work on a GPU, now and before PyTorch 1.13.
const ON_A_GPU: [&str; 6] = ["kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset"];
/// A fault lies within the last few fields of an event, if the fields before it are of any use.
const MOST_CUTS: usize = 64;

pub(super) struct Remains {
    /// The document without its events.
    pub(super) frame: String,
    pub(super) left_out: usize,
}

/// Shows `add` each event of `text` that can be read, whole or in part.
pub(super) fn each_event(
    text: &str,
    mut add: impl FnMut(Event) -> Result<(), Error>,
) -> Result<Remains, Error> {
    let list = text.find("\"traceEvents\"").unwrap_or(0);
    let first = list + text[list..].find('[').ok_or(Error::CutShort)? + 1;
    let (mut rest, mut left_out) = (&text[first..], 0);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        if rest.starts_with(']') {
            return Ok(Remains {
                frame: without_backslashes(&[&text[..first], rest].concat()),
                left_out,
            });
        }
        let mut events = serde_json::Deserializer::from_str(rest).into_iter();
        if let Some(Ok(event)) = events.next()
            && ends_an_event(&rest[events.byte_offset()..])
        {
            add(event)?;
            rest = &rest[events.byte_offset()..];
            continue;
        }
        let mut ends = rest.match_indices('}').map(|(brace, _)| brace + 1);
        let (broken, after) =
            rest.split_at(ends.find(|&end| begins_another(&rest[end..])).ok_or(Error::CutShort)?);
        match salvage(broken) {
            Some(text) => serde_json::from_str(&text).map_or(Ok(()), &mut add)?,
            None if is_on_a_gpu(broken) => {
                let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
                return Err(Error::BrokenJson(format!(
                    "the GPU's work at line {line} cannot be read"
                )));
            }
            None => left_out += 1,
        }
        rest = after;
    }
}

fn ends_an_event(after: &str) -> bool {
    after.trim_start().starts_with([',', ']'])
}

/// Whether the next event follows, or the end of the list.
fn begins_another(after: &str) -> bool {
    fn past(text: &str, mark: char) -> Option<&str> {
        text.trim_start().strip_prefix(mark)
    }
    let begins_with = |text: &str, key: &str| text.trim_start().starts_with(key);
    let next_event = past(after, ',').and_then(|rest| past(rest, '{'));
    let after_list = past(after, ']').map(str::trim_start);
    next_event.is_some_and(|event| FIRST_KEYS.iter().any(|key| begins_with(event, key)))
        || after_list.is_some_and(|rest| {
            ["", "}"].contains(&rest.trim_end())
                || past(rest, ',').is_some_and(|rest| begins_with(rest, "\""))
        })
}

/// The event up to its first broken field, if that much holds its time and what it did.
fn salvage(broken: &str) -> Option<String> {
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

fn is_on_a_gpu(event: &str) -> bool {
    let category = event.split_once("\"cat\"").and_then(|(_, rest)| rest.split('"').nth(1));
    category.is_some_and(|category| ON_A_GPU.contains(&category))
}

/// A path reads as well with slashes.
fn without_backslashes(text: &str) -> String {
    text.replace("\\\\", "/").replace("\\\"", "'").replace('\\', "/")
}
