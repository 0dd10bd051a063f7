//! Adds the host's calls and scopes to a recording, and notes what their names give away.

use std::ops::Range;

use super::{
    Recording,
    calls::{ApiCall, CallKind, Correlation},
    host::{Pause, PauseKind, Scope, ScopeKind},
};
use crate::names::Meaning;

/// The functions that load or compile code.
const LOADING: [&str; 4] = ["ModuleLoad", "LibraryLoad", "LinkAdd", "LinkComplete"];

impl Recording {
    /// Adds a call of a runtime or driver function.
    pub(crate) fn add_call(
        &mut self,
        function: &str,
        thread: u64,
        time: Range<i64>,
        correlation: Correlation,
    ) {
        // Nsight adds the version, as in `cudaFree_v3020`.
        let function = function.split('_').next().unwrap_or(function);
        let name = function.strip_prefix("cuda").or_else(|| function.strip_prefix("cu"));
        let function = self.names.add(function);
        let name = name.unwrap_or_default();
        if name.contains("Managed") || name.starts_with("MemPrefetch") {
            self.note("calls for managed memory, whose migrations are not modelled");
        }
        if LOADING.iter().any(|start| name.starts_with(start)) {
            let kind = PauseKind::FirstUse(function);
            self.pauses.push(Pause { thread: Some(thread), time: time.clone(), kind });
        }
        let kind = *self.call_kinds.entry(function).or_insert_with(|| CallKind::of(name));
        self.calls.push(ApiCall { time, thread, correlation, kind, function });
    }

    pub(crate) fn add_scope(&mut self, kind: ScopeKind, name: &str, thread: u64, time: Range<i64>) {
        let name = self.names.add(name);
        if self.names.means(name, Meaning::Compiling) {
            let kind = PauseKind::FirstUse(name);
            self.pauses.push(Pause { thread: Some(thread), time: time.clone(), kind });
        }
        self.scopes.push(Scope { time, thread, name, kind });
    }
}
