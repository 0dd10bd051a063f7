//! Holds what the host's threads were in, besides their calls.

use std::{
    ops::{Index, Range},
    sync::Arc,
};

use foldhash::HashMap;

use crate::names::{Meaning, Meanings};

/// Threads of different processes can have the same number, so a thread holds its process too.
pub(crate) fn thread_of(process: u32, number: u32) -> u64 {
    u64::from(process) << u32::BITS | u64::from(number)
}

pub(crate) fn process_of(thread: u64) -> u32 {
    (thread >> u32::BITS) as u32
}

/// An operator, a range or a function that a thread entered and left.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) time: Range<i64>,
    pub(crate) thread: u64,
    pub(crate) name: Name,
    pub(crate) kind: ScopeKind,
}

/// From the outside in, as they nest when they start and end together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ScopeKind {
    /// A Python function.
    Frame,
    /// An annotation, an NVTX range or a profiler step.
    Range,
    Operator,
}

/// Time in which a thread did not get on with the program.
#[derive(Clone)]
pub(crate) struct Pause {
    /// None if the trace does not say which.
    pub(crate) thread: Option<u64>,
    pub(crate) time: Range<i64>,
    pub(crate) kind: PauseKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PauseKind {
    /// The profiler saw to its buffers.
    Profiler,
    /// The profiler woke up, before anything had run.
    StartUp,
    /// The GPU's queue was full, which the simulator works out anew.
    FullQueue,
    /// Code was loaded or compiled, as it is without the profiler too.
    FirstUse(Name),
}

/// A text among the [`Names`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name(u32);

/// Each text once, as a trace repeats a few of them millions of times.
#[derive(Clone, Default)]
pub(crate) struct Names {
    texts: Vec<(Arc<str>, Meanings)>,
    known: HashMap<Arc<str>, Name>,
}

impl Names {
    pub(crate) fn means(&self, name: Name, meaning: Meaning) -> bool {
        self.meanings(name).has(meaning)
    }

    pub(crate) fn meanings(&self, name: Name) -> Meanings {
        self.texts[name.0 as usize].1
    }

    pub(crate) fn add(&mut self, text: &str) -> Name {
        if let Some(&name) = self.known.get(text) {
            return name;
        }
        let (name, text) = (Name(self.texts.len() as u32), Arc::<str>::from(text));
        self.texts.push((text.clone(), Meanings::of(&text)));
        self.known.insert(text, name);
        name
    }
}

impl Index<Name> for Names {
    type Output = Arc<str>;

    fn index(&self, name: Name) -> &Arc<str> {
        &self.texts[name.0 as usize].0
    }
}
