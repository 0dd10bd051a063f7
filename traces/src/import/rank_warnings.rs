//! Says each warning of a job's ranks once.

use indexmap::IndexMap;

/// Warnings that differ only in their figures are given for the first rank that has them.
pub(super) fn merged(by_rank: Vec<(u32, Vec<String>)>) -> Vec<String> {
    let ranks = by_rank.len();
    if ranks == 1 {
        return by_rank.into_iter().flat_map(|(_, warnings)| warnings).collect();
    }
    let mut alike: IndexMap<String, Vec<(u32, String)>> = IndexMap::new();
    for (rank, warnings) in by_rank {
        for warning in warnings {
            let words = warning.replace(|c: char| !c.is_alphabetic(), "");
            alike.entry(words).or_default().push((rank, warning));
        }
    }
    let said_once = |all: Vec<(u32, String)>| {
        let ((rank, first), others) = all.split_first()?;
        Some(match others.len() {
            0 => format!("Rank {rank}: {first}"),
            _ if others.iter().all(|(_, other)| other == first) && all.len() == ranks => {
                format!("Each rank: {first}")
            }
            more => format!("Rank {rank}, and {more} more likewise: {first}"),
        })
    };
    alike.into_values().filter_map(said_once).collect()
}
