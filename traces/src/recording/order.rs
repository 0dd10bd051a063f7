//! Sorts a recording, so that nothing depends on the order in which its file lists the events.

use super::{Activity, PauseKind, Recording, What};

impl Recording {
    /// Calls and work go by their numbers, and scopes by thread. Within those, time decides, and
    /// the outer one of two comes first.
    pub(crate) fn put_in_order(&mut self) {
        let Self { activities, calls, scopes, pauses, names, .. } = self;
        activities.sort_unstable_by(|a, b| {
            let key = |work: &Activity| (work.key(), work.time.start, work.time.end, work.stream);
            key(a).cmp(&key(b)).then_with(|| a.what.name().cmp(&b.what.name()))
        });
        calls.sort_unstable_by_key(|call| {
            (call.correlation, call.time.start, -call.time.end, call.thread, &names[call.function])
        });
        scopes.sort_unstable_by_key(|scope| {
            (scope.thread, scope.time.start, -scope.time.end, scope.kind, &names[scope.name])
        });
        pauses.sort_unstable_by_key(|pause| {
            let loaded =
                if let PauseKind::FirstUse(name) = pause.kind { Some(&names[name]) } else { None };
            (
                pause.time.start,
                -pause.time.end,
                pause.thread,
                loaded,
                pause.kind == PauseKind::Profiler,
            )
        });
    }
}

impl What {
    fn name(&self) -> Option<&str> {
        if let Self::Kernel { name, .. } = self { Some(name) } else { None }
    }
}
