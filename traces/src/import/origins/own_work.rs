//! Tells the code in which a program computes on the host from the code that dispatches to the GPU.

use crate::{
    import::steps::Step,
    recording::{Name, Recording, ScopeKind},
};

use foldhash::{HashMap, HashSet};

/// An operator that only makes a view, or gets memory, takes fewer nanoseconds than this.
const LONGEST_BOOKKEEPING: i64 = 50_000;

#[derive(Default)]
struct Uses {
    calls_cuda: bool,
    /// How many more of them are long than short.
    long_majority: i64,
}

/// The functions and ranges in which CUDA is never called, and such operators if they are mostly long.
pub(super) fn names(recording: &Recording, steps: &[Step]) -> HashSet<Name> {
    let mut by_name: HashMap<Name, Uses> = HashMap::default();
    for scope in &recording.scopes {
        // The call may be another thread's, as in a backward pass.
        let next = steps.get(steps.partition_point(|step| step.time.start < scope.time.start));
        let is_long = scope.kind != ScopeKind::Operator
            || scope.time.end - scope.time.start > LONGEST_BOOKKEEPING;
        let uses = by_name.entry(scope.name).or_default();
        uses.calls_cuda |= next.is_some_and(|step| step.time.start < scope.time.end);
        uses.long_majority += if is_long { 1 } else { -1 };
    }
    by_name
        .into_iter()
        .filter(|(_, uses)| !uses.calls_cuda && uses.long_majority > 0)
        .map(|(name, _)| name)
        .collect()
}
