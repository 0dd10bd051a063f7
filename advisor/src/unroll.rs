//! Writes a program's loops out, so that a loop gets the advice of its unrolled form.
//!
//! A fix may treat the first and the last turn apart, or join calls of neighbouring turns. A small
//! program is written out whole. In a large one, a long loop becomes a *piece* of many turns, a loop
//! over such pieces, and a last piece.

use lanecast_model::{Action, Op, Schedule, calls_of};

/// A program with up to this many calls is small, and a large one grows by about as many.
const CALLS: u64 = 10_000;
/// The calls in a piece, at most.
const PIECE: u64 = 1_000;

/// None if it has no loop.
pub(crate) fn unrolled(schedule: &Schedule) -> Option<Schedule> {
    let loops =
        schedule.written_ops().filter(|op| matches!(op.action, Action::Repeat { .. })).count()
            as u64;
    if loops == 0 {
        return None;
    }
    let mut unrolled = schedule.clone();
    let piece = if schedule.calls() <= CALLS { CALLS } else { PIECE.min(CALLS / 3 / loops.max(1)) };
    unrolled.thread_ops_mut().for_each(|ops| unroll(ops, piece));
    Some(unrolled)
}

fn unroll(ops: &mut Vec<Op>, piece: u64) {
    for mut op in std::mem::take(ops) {
        if let Action::Repeat { ops: body, .. } | Action::Graph { ops: body, .. } = &mut op.action {
            unroll(body, piece);
        }
        let Action::Repeat { count, ops: body } = &op.action else {
            ops.push(op);
            continue;
        };
        let turns = |count: u64| (0..count).flat_map(|_| body.iter().cloned());
        let in_piece = piece / calls_of(body).max(1);
        if *count == 0 || (*count > in_piece && (in_piece == 0 || signals(body))) {
            // A loop of no turns may hold an event's only record, and threads must stay in step.
            ops.push(op);
        } else if *count <= 3 * in_piece {
            ops.extend(turns(*count));
        } else {
            ops.extend(turns(in_piece));
            ops.push(
                Op::repeat(count / in_piece - 2, turns(in_piece)).with_origin(op.origin.clone()),
            );
            ops.extend(turns(in_piece + count % in_piece));
        }
    }
}

fn signals(ops: &[Op]) -> bool {
    ops.iter()
        .any(|op| matches!(op.action, Action::Signal(_) | Action::Await(_)) || signals(op.body()))
}
