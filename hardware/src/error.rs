//! Says why a measurement could not be taken.

use lanecast_model::Bytes;

/// Why a measurement could not be taken.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This build lacks the feature `cuda`.
    #[error(
        "this build cannot use a GPU; rebuild it with `--features cuda`, with CUDA_LIBRARY_PATH \
         set to a CUDA toolkit"
    )]
    NotBuilt,
    /// The driver found no GPU.
    #[error("no GPU is usable: {0}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")]
    NoGpu(String),
    #[error("the GPU driver failed in {call}: {cause}")]
    Driver {
        /// The driver function.
        call: &'static str,
        /// The driver's own words.
        cause: String,
    },
    #[error("too little {kind} memory for the GPU run: {needed} could not be allocated")]
    OutOfMemory {
        /// Which memory.
        kind: &'static str,
        /// The size asked for.
        needed: Bytes,
    },
    /// cuBLAS is missing, or has failed.
    #[error("cuBLAS cannot be used: {0}")]
    Blas(String),
    /// The schedule is mistaken, or asks for what this machine lacks.
    #[error(transparent)]
    Schedule(#[from] lanecast_model::Error),
    /// A real kernel's output differed from the CPU's.
    #[error("the GPU's output differs from the CPU's at word {0}")]
    WrongOutput(usize),
}

impl Error {
    /// Places a mistake of the schedule at an operation.
    pub(crate) fn at(self, path: impl FnOnce() -> String) -> Self {
        if let Self::Schedule(mistake) = self { Self::Schedule(mistake.at(path())) } else { self }
    }
}
