//! Infers the edges of a graph from the times of its nodes, as no trace records them.
//!
//! A node that overlaps others takes another branch, and follows what ended just before it started.

use super::clock::LONGEST_HANDOFF;
use crate::recording::Activity;

/// A node can start this many nanoseconds after the one before it in its branch for no other reason.
const USUAL_GAP: i64 = 3_000;

pub(super) struct Placed {
    pub(super) branch: usize,
    /// The nodes of other branches that it waits for.
    pub(super) follows: Vec<usize>,
    /// From the end of all that it waits for to its start.
    pub(super) delay: i64,
    /// Whether a kernel of another branch held the SMs for all of that time.
    pub(super) was_crowded_out: bool,
}

/// `nodes` are in order of their starts. One may start as much as `overlap` before its cause ends.
pub(super) fn place(nodes: &[Activity], overlap: i64) -> Vec<Placed> {
    let end = |node: usize| nodes[node].time.end;
    let (mut branches, mut placed) = (Vec::<Vec<usize>>::new(), Vec::with_capacity(nodes.len()));
    for (index, node) in nodes.iter().enumerate() {
        let start = node.time.start;
        let has_ended = |node: &usize| end(*node) <= start + overlap;
        let idle: Vec<(usize, usize)> = (0..branches.len())
            .filter_map(|branch| {
                Some((branch, branches[branch].last().copied().filter(has_ended)?))
            })
            .collect();
        let (branch, ahead) =
            idle.first().map_or((branches.len(), None), |&(branch, last)| (branch, Some(last)));

        let joined = idle.iter().skip(1).map(|&(_, last)| last);
        let mut follows: Vec<usize> =
            joined.filter(|&last| start - end(last) < LONGEST_HANDOFF).collect();
        let ready = |follows: &[usize]| follows.iter().copied().chain(ahead).map(end).max();

        // At a fork, the node that it follows is no longer the last of its branch.
        let ended = branches.iter().filter_map(|branch| branch.iter().copied().rfind(has_ended));
        let forks_from = ended.max_by_key(|&node| end(node));
        let is_later =
            |&node: &usize| ready(&follows).is_none_or(|ready| end(node) > ready + USUAL_GAP);
        follows.extend(forks_from.filter(is_later));

        let delay = start - ready(&follows).unwrap_or(nodes[0].time.start);
        let mut running =
            branches.iter().filter_map(|branch| branch.last()).filter(|last| !has_ended(last));
        let was_crowded_out = running.any(|&other| {
            nodes[other].is_kernel() && nodes[other].time.start < start - delay + USUAL_GAP
        });
        placed.push(Placed { branch, follows, delay, was_crowded_out });
        branches.resize_with(branches.len().max(branch + 1), Vec::new);
        branches[branch].push(index);
    }
    placed
}
