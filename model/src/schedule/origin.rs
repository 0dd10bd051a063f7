//! An origin says where in the user's program an operation comes from.

use crate::document::is_default;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where in a program an operation comes from, as far as that is known. It changes no timing.
///
/// Operations share one, and keep it through every rewrite.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// The framework's operator, such as `aten::mm`, or else the call that the host was in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The annotation or NVTX range around it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<String>,
    /// The library that the user's function has called, if that and not the framework does the work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// That library's innermost function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library_function: Option<String>,
    /// The user's own function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// That function's file, with the line if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Whether it loads, compiles or tries out code, which a program does only on first use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_use: bool,
    /// Whether it lies in code that `torch.compile` made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub compiled: bool,
    /// Whether it lies in code that never calls CUDA, so that it is the program's own work and no dispatching.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_work: bool,
    /// Whether it lies in the code of the library that runs the loop, and not in the model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub loop_code: bool,
    /// The part of the program that it is in, where advice depends on that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
}

crate::keywords! {
    pub enum Role as "role" {
        /// A data loader that makes its batches itself.
        Loader,
        /// A data loader that takes its batches from worker processes.
        LoaderWithWorkers,
        /// An optimiser's step.
        Optimiser,
        /// A generating model's run for one new token, after the run that reads the prompt.
        Decoding,
        /// What comes once before a loop over a loader, such as moving the model to the GPU.
        SetUp,
        /// A loader's wait for workers that are only starting, or for them to stop.
        FirstBatch,
        /// What comes once after such a loop.
        Teardown,
        /// The time by which a rank's trace begins after its job's first.
        LateStart,
    }
}

impl Role {
    /// Whether a longer run would not pay it more often. No advice is about such parts.
    pub fn is_one_off(self) -> bool {
        matches!(self, Self::SetUp | Self::FirstBatch | Self::Teardown)
    }
}

/// The parts that are known, the innermost first: `aten::mm in forward in model.py:12`.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of_library = match (&self.library, &self.library_function) {
            (Some(library), Some(function)) => Some(format!("{function} of {library}")),
            (library, function) => library.clone().or(function.clone()),
        };
        let parts = [&self.operator, &self.range, &of_library, &self.function, &self.file];
        f.write_str(
            &parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" in "),
        )
    }
}
