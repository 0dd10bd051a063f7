//! Checks that the calls on each buffer take turns: allocate and free, or pin and unpin.
//!
//! Either may come first. A buffer that is freed first was there before the run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    code::{Call, Instruction, Management, Program, Step},
    ids::BufferId,
};
use crate::{BufferAction, Error, Site};

/// A call on a buffer, with its place.
type Placed = (Site, Management);
/// By buffer, the first and the last call of a stretch of code.
type Ends = BTreeMap<BufferId, [Placed; 2]>;

pub(super) fn check(program: &Program) -> Result<(), Error> {
    let shared = shared_between_threads(program);
    for code in program.threads.iter().map(|range| &program.code[range.clone()]) {
        let (mut ends, mut outer) = (Ends::new(), Vec::new());
        for instruction in code {
            match *instruction {
                Instruction::Call(call) => {
                    if let Call { site, step: Step::Manage(call), .. } = program.calls[call]
                        && !shared.contains(&call.buffer)
                    {
                        append(&mut ends, [(site, call); 2], program)?;
                    }
                }
                Instruction::BeginRepeat { count, .. } => {
                    outer.push((count, std::mem::take(&mut ends)))
                }
                Instruction::EndRepeat { .. } => {
                    let (count, before) = outer.pop().expect("a repeat begins before it ends");
                    // Two turns show whether the end of one fits the start of the next.
                    for turn in std::mem::replace(&mut ends, before).into_values() {
                        (0..count.min(2)).try_for_each(|_| append(&mut ends, turn, program))?;
                    }
                }
            }
        }
    }
    Ok(())
}

/// The calls of two threads come in no fixed order, so their buffers cannot be checked.
fn shared_between_threads(program: &Program) -> BTreeSet<BufferId> {
    let mut first_thread = HashMap::new();
    let by_another = |call: &Call| {
        let Step::Manage(Management { buffer, .. }) = call.step else { return None };
        (*first_thread.entry(buffer).or_insert(call.thread) != call.thread).then_some(buffer)
    };
    program.calls.iter().filter_map(by_another).collect()
}

fn append(ends: &mut Ends, [first, last]: [Placed; 2], program: &Program) -> Result<(), Error> {
    let (site, Management { action, buffer, .. }) = first;
    let Some([_, latest]) = ends.get_mut(&buffer) else {
        ends.insert(buffer, [first, last]);
        return Ok(());
    };
    let (_, before) = std::mem::replace(latest, last);
    if before.action != action {
        return Ok(());
    }
    let (done, missing) = match action {
        BufferAction::Allocate => ("allocated", BufferAction::Free),
        BufferAction::Free => ("freed", BufferAction::Allocate),
        BufferAction::Pin => ("pinned", BufferAction::Unpin),
        BufferAction::Unpin => ("unpinned", BufferAction::Pin),
    };
    let name = &program.buffer(buffer).name;
    Err(program
        .error(site, format!("buffer `{name}` is {done} twice, with no `{missing}` between")))
}
