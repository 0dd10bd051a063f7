//! Changes to a schedule that keep its work and alter how it is issued.

pub(crate) mod graph;
pub(crate) mod merge;
mod prefetch;
pub(crate) mod reorder;

use lanecast_model::{Memory, Op, Schedule, Stream, StreamId, Time, read_as_keyword};
use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

/// A change that a programmer could make.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[derive(Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Rewrite {
    /// All host memory is pinned.
    Pinned,
    /// Runs of launches become graphs, and the host time between them goes.
    Graph,
    /// Input copies move to a stream of their own and run ahead. Each kernel still waits for
    /// the copies issued before it.
    Prefetch,
}

read_as_keyword!(Rewrite, "rewrite");

impl Rewrite {
    /// The schedule after this change.
    pub fn apply(self, schedule: &Schedule) -> Schedule {
        match self {
            Self::Pinned => edited(schedule, |op| {
                if let Op::Copy(copy) = op {
                    copy.memory = Memory::Pinned;
                }
            }),
            Self::Graph => graph::capture(schedule, Time::MAX),
            Self::Prefetch => prefetch::prefetch(schedule),
        }
    }
}

/// A copy of `schedule` with `edit` applied to each operation.
pub(crate) fn edited(schedule: &Schedule, mut edit: impl FnMut(&mut Op)) -> Schedule {
    let mut changed = schedule.clone();
    changed.edit(|_, op| edit(op));
    changed
}

/// A copy of `schedule` with `edit` applied to each list of calls outside graphs, innermost first.
pub(crate) fn with_lists_edited(
    schedule: &Schedule,
    mut edit: impl FnMut(Vec<Op>) -> Vec<Op>,
) -> Schedule {
    fn visit(ops: &mut Vec<Op>, edit: &mut impl FnMut(Vec<Op>) -> Vec<Op>) {
        for op in ops.iter_mut() {
            if let Op::Repeat { ops: body, .. } = op {
                visit(body, edit);
            }
        }
        *ops = edit(std::mem::take(ops));
    }
    let mut changed = schedule.clone();
    changed.thread_ops_mut().for_each(|ops| visit(ops, &mut edit));
    changed
}

/// Non-blocking streams that `schedule` does not use yet.
pub(crate) fn unused_streams(schedule: &Schedule) -> impl Iterator<Item = Stream> + use<> {
    let declared = schedule.streams.iter().map(|stream| stream.id);
    let used: std::collections::HashSet<StreamId> =
        schedule.walk().filter_map(|(_, op)| op.stream()).chain(declared).collect();
    (1..)
        .map(Stream::new)
        .filter(move |stream| !used.contains(&stream.id))
        .map(Stream::non_blocking)
}
