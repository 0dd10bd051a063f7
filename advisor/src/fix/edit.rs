//! Makes the simplest changes to a schedule, which others build on.

use lanecast_model::{Action, Op, Schedule, Site, Stream, StreamId, Time};

/// Stands in for an operation that goes, while the others must keep their sites.
pub(super) const NOTHING: Action = Action::Compute(Time::ZERO);

pub(super) fn is_nothing(op: &Op) -> bool {
    op.action == NOTHING
}

pub(super) fn edited(schedule: &Schedule, edit: impl FnMut(Site, &mut Op)) -> Schedule {
    let mut changed = schedule.clone();
    changed.edit(edit);
    changed
}

pub(super) fn without(mut schedule: Schedule, goes: fn(&Op) -> bool) -> Schedule {
    edit_lists(&mut schedule, |ops| ops.retain(|op| !goes(op)));
    schedule
}

/// Whether `op` loads, compiles or tries out code, or gives a library its memory and its tables.
pub(crate) fn is_first_use(op: &Op) -> bool {
    // Later work may wait for these.
    let is_needed =
        matches!(op.action, Action::Record { .. } | Action::Signal(_) | Action::Await(_));
    !is_needed && op.origin.as_ref().is_some_and(|origin| origin.first_use)
}

/// A copy of `schedule` with `edit` applied to each list of calls outside graphs, innermost first.
pub(super) fn with_lists_edited(
    schedule: &Schedule,
    mut edit: impl FnMut(Vec<Op>) -> Vec<Op>,
) -> Schedule {
    let mut changed = schedule.clone();
    edit_lists(&mut changed, |ops| *ops = edit(std::mem::take(ops)));
    changed
}

fn edit_lists(schedule: &mut Schedule, mut edit: impl FnMut(&mut Vec<Op>)) {
    fn visit(ops: &mut Vec<Op>, edit: &mut impl FnMut(&mut Vec<Op>)) {
        for op in ops.iter_mut() {
            if let Action::Repeat { ops: body, .. } = &mut op.action {
                visit(body, edit);
            }
        }
        edit(ops);
        ops.shrink_to_fit();
    }
    schedule.thread_ops_mut().for_each(|ops| visit(ops, &mut edit));
}

/// Non-blocking streams that `schedule` does not use yet.
pub(super) fn unused_streams(schedule: &Schedule) -> impl Iterator<Item = Stream> + use<> {
    let declared = schedule
        .streams
        .iter()
        .flat_map(|stream| [Some(stream.id), stream.recorded_as.map(StreamId)])
        .flatten();
    let used: std::collections::HashSet<StreamId> =
        schedule.written_ops().filter_map(Op::stream).chain(declared).collect();
    (1..)
        .map(Stream::new)
        .filter(move |stream| !used.contains(&stream.id))
        .map(Stream::non_blocking)
}
