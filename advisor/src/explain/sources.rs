//! Groups operations by where in the user's program they come from.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use lanecast_model::{Op, Origin};
use schemars::JsonSchema;
use serde::Serialize;

/// One place in a program, and how many of a finding's operations come from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Source {
    /// The place, as far as it is known.
    #[serde(flatten)]
    pub origin: Origin,
    /// The operations, as they are written: one in a loop counts once.
    pub count: usize,
}

/// The commonest first, and otherwise in the order of `ops`.
pub(super) fn of<'s>(ops: impl Iterator<Item = &'s Op>) -> Vec<Source> {
    let (mut sources, mut positions, mut by_address) = (Vec::new(), HashMap::new(), HashMap::new());
    for shared in ops.filter_map(|op| op.origin.as_ref()) {
        let position = *by_address.entry(Arc::as_ptr(shared)).or_insert_with(|| {
            // One place can have several roles in turn.
            let origin =
                Origin { role: None, own_work: false, loop_code: false, ..Origin::clone(shared) };
            *positions.entry(origin).or_insert_with_key(|origin| {
                sources.push(Source { origin: origin.clone(), count: 0 });
                sources.len() - 1
            })
        });
        sources[position].count += 1;
    }
    sources.sort_by_key(|source| Reverse(source.count));
    sources
}
