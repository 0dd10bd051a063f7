//! Holds what a trace says of its collectives, and of its own place in a job.

use std::sync::Arc;

use lanecast_model::CollectiveKind;

#[derive(Clone, Default)]
pub(crate) struct Membership {
    pub(crate) rank: Option<u32>,
    pub(crate) job_size: Option<u32>,
    pub(crate) host: Option<String>,
}

/// One GPU's part in a collective.
#[derive(Clone, Default)]
pub(crate) struct Told {
    pub(crate) kind: Option<CollectiveKind>,
    /// The bytes of its input.
    pub(crate) input: Option<u64>,
    pub(crate) output: Option<u64>,
    pub(crate) group: Option<Arc<Group>>,
}

/// A process group, as far as it is described.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Group {
    pub(crate) name: String,
    pub(crate) size: Option<u32>,
    /// A long list is cut in the middle.
    pub(crate) ranks: Vec<u32>,
}

impl Told {
    /// With what `other` adds to it.
    pub(crate) fn or(self, other: &Self) -> Self {
        Self {
            kind: self.kind.or(other.kind),
            input: self.input.or(other.input),
            output: self.output.or(other.output),
            group: self.group.or_else(|| other.group.clone()),
        }
    }

    /// The whole buffer, as nccl-tests counts it.
    pub(crate) fn bytes(&self, gpus: Option<u32>) -> Option<u64> {
        if self.kind == Some(CollectiveKind::AllGather) {
            return self.output.or_else(|| self.input?.checked_mul(gpus?.into()));
        }
        self.input.max(self.output)
    }
}
