//! A graph's events are its own. This finds the runs of calls that no event leads into or out of.

use lanecast_model::{Action, Op};
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub(super) struct Events<'s> {
    /// By name, in the whole program.
    uses: HashMap<&'s str, usize>,
    /// Those that are waited for somewhere without a record earlier in the same run of calls.
    crossing: HashSet<&'s str>,
    /// Those in a loop, where a wait that comes first is for the turn before.
    in_loops: HashSet<&'s str>,
}

impl<'s> Events<'s> {
    /// A run ends at a loop, and at whatever is not `covered` or cannot be captured.
    pub(super) fn add(
        &mut self,
        ops: &'s [Op],
        covered: &[bool],
        is_capturable: &dyn Fn(&Op) -> bool,
    ) {
        let mut recorded = HashSet::new();
        for (op, &is_covered) in ops.iter().zip(covered) {
            if let Action::Repeat { ops: body, .. } = &op.action {
                self.add(body, &vec![is_covered; body.len()], is_capturable);
                self.in_loops.extend(body.iter().filter_map(Op::event));
                recorded.clear();
            } else if !is_covered || !is_capturable(op) {
                recorded.clear();
            }
            let Some(event) = op.event() else { continue };
            *self.uses.entry(event).or_default() += 1;
            if is_record(op) && is_covered {
                recorded.insert(event);
            } else if !recorded.contains(event) {
                self.crossing.insert(event);
            }
        }
    }

    pub(super) fn stay_within(&self, run: &[Op]) -> bool {
        // By event: whether a record comes first, and its uses here.
        let mut own: HashMap<&str, (bool, usize)> = HashMap::new();
        let mut open: Vec<&Op> = run.iter().rev().collect();
        while let Some(op) = open.pop() {
            open.extend(op.body().iter().rev());
            if let Some(event) = op.event() {
                own.entry(event).or_insert((is_record(op), 0)).1 += 1;
            }
        }
        own.into_iter().all(|(event, (is_recorded_first, uses))| {
            let awaits_earlier_turn = !is_recorded_first && self.in_loops.contains(event);
            !self.crossing.contains(event) || (self.uses[event] == uses && !awaits_earlier_turn)
        })
    }
}

fn is_record(op: &Op) -> bool {
    matches!(op.action, Action::Record { .. })
}
