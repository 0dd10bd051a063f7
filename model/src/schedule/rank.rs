//! A schedule can hold several processes, the ranks of one job. Each has GPUs and threads of its own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One process of a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rank {
    /// The number by which the job knows it.
    pub rank: u32,
    /// Its GPU, which is all that its `sync` waits for. Any up to the next rank's are its own too.
    pub device: u32,
}

/// Such as `rank 3`, or `ranks 7, 0 to 4 and 6`.
pub fn list_of_ranks(ranks: &[u32]) -> String {
    let in_words = |run: &[u32]| match run {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        few => few.iter().map(u32::to_string).collect(),
    };
    let runs = ranks.chunk_by(|&before, &next| before.checked_add(1) == Some(next));
    let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
    match &Vec::from_iter(runs.flat_map(in_words))[..] {
        [first @ .., last] if !first.is_empty() => {
            format!("{noun} {} and {last}", first.join(", "))
        }
        few => format!("{noun} {}", few.concat()),
    }
}
