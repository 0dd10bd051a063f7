//! Decides when a pipeline goes on to the other of two buffers.

/// What an operation is to its stream's pipeline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Input,
    Compute,
    Output,
}

/// Follows two buffers through a list of calls, as one stage fills them and the next empties them.
pub(super) struct Ring {
    pub(super) filler: Stage,
    emptier: Stage,
    is_loop: bool,
    has_filled: bool,
    first: Option<Stage>,
    last: Option<Stage>,
}

impl Ring {
    pub(super) fn both(is_loop: bool) -> [Self; 2] {
        [(Stage::Input, Stage::Compute), (Stage::Compute, Stage::Output)].map(
            |(filler, emptier)| Self {
                filler,
                emptier,
                is_loop,
                has_filled: is_loop,
                first: None,
                last: None,
            },
        )
    }

    /// Whether an operation of `stage` begins to fill the other buffer.
    pub(super) fn turns_at(&mut self, stage: Stage) -> bool {
        if stage != self.filler && stage != self.emptier {
            return false;
        }
        let turns = self.has_filled && self.last == Some(self.emptier) && stage == self.filler;
        self.has_filled |= stage == self.filler;
        self.first.get_or_insert(stage);
        self.last = Some(stage);
        turns
    }

    pub(super) fn turns_with_its_loop(&self) -> bool {
        self.is_loop && self.first == Some(self.filler) && self.last == Some(self.emptier)
    }
}
