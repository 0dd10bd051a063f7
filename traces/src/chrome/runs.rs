//! Reads the events that a block holds whole, on two cores.

use super::{broken, document::first, event::Event};
use crate::Error;

/// The core that takes the events in parses only this share of them.
const OWN_SHARE: f64 = 0.45;

/// Gives `add` the events at the start of `bytes` that are whole and valid, in order. Returns their length.
pub(super) fn each_event(
    bytes: &[u8],
    mut add: impl FnMut(&Event) -> Result<(), Error> + Send,
) -> Result<usize, Error> {
    // It is only a guess that an event ends there, until the first part turns out to.
    let near = (bytes.len() as f64 * OWN_SHARE) as usize;
    let middle = broken::length(&bytes[near..], false).map_or(bytes.len(), |length| near + length);
    let own = || {
        let mut taken = 0;
        for (event, end) in events(bytes, 0) {
            add(&event)?;
            taken = end;
            if end == middle {
                break;
            }
        }
        Ok::<_, Error>(taken)
    };
    let (taken, later) = rayon::join(own, || Vec::from_iter(events(bytes, middle)));
    let mut taken = taken?;
    if taken == middle {
        for (event, end) in &later {
            add(event)?;
            taken = *end;
        }
    }
    Ok(taken)
}

/// Each with its end. A comma follows each, and comes before each but the block's first.
fn events(bytes: &[u8], mut end: usize) -> impl Iterator<Item = (Event<'_>, usize)> {
    let after_comma =
        |at: usize| Some(bytes.len() - bytes[at..].trim_ascii_start().strip_prefix(b",")?.len());
    std::iter::from_fn(move || {
        let start = if end == 0 { 0 } else { after_comma(end)? };
        let (event, length) = first(&bytes[start..]).ok()?;
        end = start + length;
        after_comma(end).map(|_| (event, end))
    })
}
