//! A request can fix a part of the plan, and cap the memory.

use std::{collections::BTreeSet, fmt, ops::RangeInclusive, str::FromStr};

use lanecast_model::{Bytes, Error, Profile};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::{layout::Layout, pass::Pass};

const MOST_BUFFERS: u32 = 1024;

/// What is fixed of a plan. The rest is searched for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choices {
    /// The cap. It is never more than the GPU's memory.
    pub device_memory: Option<Bytes>,
    pub resident: Option<Resident>,
    pub buffers: Option<u32>,
}

/// The layers that stay on the GPU, written as `0,3,6-9`, `none` or `all`.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
pub enum Resident {
    All,
    Layers(Vec<RangeInclusive<usize>>),
}

impl FromStr for Resident {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let range = |word: &str| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
            (!range.is_empty()).then_some(range)
        };
        match &*text.trim().to_lowercase() {
            "all" => Ok(Self::All),
            "none" | "" => Ok(Self::Layers(Vec::new())),
            list => list.split(',').map(range).collect::<Option<_>>().map(Self::Layers).ok_or_else(
                || {
                    Error::new(format!(
                        "`{text}` is no list of layers; write it like `0,3,6-9`, or `none`"
                    ))
                },
            ),
        }
    }
}

impl Serialize for Resident {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl fmt::Display for Resident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |range: &RangeInclusive<usize>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        match self {
            Self::All => f.write_str("all"),
            Self::Layers(ranges) if ranges.is_empty() => f.write_str("none"),
            Self::Layers(ranges) => f.write_str(&Vec::from_iter(ranges.iter().map(word)).join(",")),
        }
    }
}

impl Resident {
    /// These numbers, which are in order.
    pub fn of(numbers: &[usize]) -> Self {
        let runs = numbers.chunk_by(|a, b| a + 1 == *b);
        Self::Layers(runs.map(|run| run[0]..=run[run.len() - 1]).collect())
    }
}

impl Choices {
    pub(super) fn cap(&self, profile: &Profile) -> Bytes {
        self.device_memory.map_or(profile.gpu.memory, |cap| cap.min(profile.gpu.memory))
    }

    /// The layout with the least memory that these choices allow.
    pub(super) fn smallest(&self, pass: &Pass) -> Result<Layout, Error> {
        let buffers = self.buffers.unwrap_or(1);
        if buffers > MOST_BUFFERS {
            return Err(Error::new(format!("over the limit of {MOST_BUFFERS} buffers")));
        }
        let streaming = match &self.resident {
            Some(Resident::All) => Layout::all_resident(pass),
            Some(Resident::Layers(ranges)) => {
                let owners = owners_among(ranges, pass)?;
                Layout::of(pass, buffers, |number, _| !owners.contains(&number))
            }
            None => {
                // With several buffers, the largest layers may take less room if they stay.
                let limits: BTreeSet<Bytes> = pass.owners().map(|(_, size)| size).collect();
                let up_to = |limit| Layout::of(pass, buffers, |_, size| size <= limit);
                let layouts = limits.into_iter().rev().take(buffers as usize).map(up_to);
                let all = [Layout::all_resident(pass)].into_iter().chain(layouts);
                all.min_by_key(|layout| layout.device_bytes(pass)).expect("one is all resident")
            }
        };
        match (streaming.streamed.contains(&true), buffers) {
            (false, _) => Ok(Layout::all_resident(pass)),
            (true, 0) => Err(Error::new("layers that stream need at least 1 buffer")),
            (true, _) => Ok(streaming),
        }
    }
}

fn owners_among(ranges: &[RangeInclusive<usize>], pass: &Pass) -> Result<BTreeSet<usize>, Error> {
    let owner = |number: usize| match pass.layers.get(number) {
        Some(layer) => Ok(layer.owner),
        None => Err(Error::new(format!(
            "layer {number} cannot be resident, as the layers count from 0 to {}",
            pass.layers.len() - 1
        ))),
    };
    ranges.iter().cloned().flatten().map(owner).collect()
}
