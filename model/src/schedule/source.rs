//! A schedule says where it comes from, so that nothing has to guess that from its contents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{document::is_default, keywords};

/// Where a schedule comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramSource {
    /// What the program is written with. Advice is given in its terms.
    pub framework: Framework,
    /// How much of the program its trace shows, if it is one step of a recorded run.
    #[serde(skip_serializing_if = "is_default")]
    pub trace: Option<TraceDetail>,
    /// What the program does, where its advice depends on that.
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<Task>,
    /// The library that runs its loop. Advice then names that library's settings.
    #[serde(skip_serializing_if = "is_default")]
    pub loop_owner: Option<LoopOwner>,
}

keywords! {
    pub enum Task as "task" {
        /// It has a backward pass.
        Training,
        /// It picks one token after another.
        Decoding,
    }
}

keywords! {
    pub enum LoopOwner as "owner of a loop" {
        /// Lightning's `Trainer`.
        Lightning,
        /// Transformers' `Trainer`.
        Transformers,
    }
}

keywords! {
    #[derive(Default)]
    pub enum Framework as "framework" {
        /// CUDA itself, or nothing that is known.
        #[default]
        Cuda,
        PyTorch as "pytorch",
        Jax,
    }
}

keywords! {
    pub enum TraceDetail as "detail of a trace" {
        /// Only CUDA's calls and the GPU's work.
        Calls,
        /// Operators or ranges too.
        Operators,
        /// Python's functions too.
        Functions,
    }
}
